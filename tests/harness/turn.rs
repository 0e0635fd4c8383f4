//! Lets a test that measures time have the machine to itself.

use std::any::Any;
use std::cell::RefCell;
use std::rc::{Rc, Weak};
use std::sync::{PoisonError, RwLock};

static MACHINE: RwLock<()> = RwLock::new(());

thread_local! {
    /// A test may make several sites, and taking the lock twice could deadlock.
    static HELD: RefCell<Option<Weak<dyn Any>>> = const { RefCell::new(None) };
}

/// A test's right to run. Every [`Site`](crate::Site) holds one.
pub struct Turn {
    _lock: Rc<dyn Any>,
}

impl Turn {
    pub fn shared() -> Self {
        Self::take(|| Rc::new(MACHINE.read().unwrap_or_else(PoisonError::into_inner)))
    }

    /// Waits for the running tests to end, and holds back the rest. Take it before making a site.
    pub fn alone() -> Self {
        Self::take(|| Rc::new(MACHINE.write().unwrap_or_else(PoisonError::into_inner)))
    }

    fn take(lock: impl FnOnce() -> Rc<dyn Any>) -> Self {
        let lock = HELD.with_borrow(|held| held.as_ref()?.upgrade()).unwrap_or_else(lock);
        HELD.set(Some(Rc::downgrade(&lock)));
        Self { _lock: lock }
    }
}
