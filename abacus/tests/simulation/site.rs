//! One engine that meets no faults, for tests that script its input.

use std::ops::Range;
use std::pin::pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use abacus::Place;
use abacus::engine::{Action, Engine, Item, Setup};
use abacus::stores::{Published, Store};
use common::Fault;
use event::flagged::Countable;

use crate::faulty::Faulty;
use crate::now;
use crate::oracle::{FIRST_HOUR, HOUR};
use crate::process::{metrics, setup};
use crate::world::World;

pub const ISSUED: i64 = FIRST_HOUR as i64 * HOUR * 1000;

pub struct Site {
    pub world: Rc<World>,
    pub engine: Engine<Faulty, Faulty>,
}

impl Site {
    pub fn new(spare_bytes: usize) -> Self {
        Site::with(setup(1, 1, spare_bytes))
    }

    pub fn with(setup: Setup) -> Self {
        let world = Rc::new(World::default());
        Site { engine: Engine::new(Faulty(world.clone()), Faulty(world.clone()), setup, metrics()), world }
    }

    pub fn apply(&mut self, actions: impl IntoIterator<Item = Action<'static>>) {
        finish(self.engine.apply(items(actions)));
    }

    /// Gives what is then published of the post `a`.
    pub fn flush(&mut self) -> Published {
        self.engine.begin_flush();
        while !finish(self.engine.flush_some()) {}
        self.engine.strays(1);
        now(self.world.store.published("a"))
    }

    /// Applies and flushes, starting from what Cassandra has.
    pub fn store(&mut self, actions: impl IntoIterator<Item = Action<'static>>) -> Published {
        self.engine.distrust();
        self.apply(actions);
        self.flush()
    }
}

pub fn items<'a>(
    actions: impl IntoIterator<Item = Action<'a>>,
) -> impl Iterator<Item = Result<Item<'a>, Fault>> {
    actions.into_iter().map(|action| Ok(Item { place: Place::default(), action }))
}

pub fn finish<T>(work: impl Future<Output = Result<T, Fault>>) -> T {
    let mut work = pin!(work);
    loop {
        if let Poll::Ready(result) = work.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return result.unwrap();
        }
    }
}

pub fn view(post: &str, viewer: u64, hour: i32, live: bool) -> Action<'static> {
    let (post, time, received) = (post.to_owned().into(), i64::from(hour) * HOUR, ISSUED / 1000 + HOUR);
    Action::View { view: Countable { post, viewer, time, window: None, received, community: None }, live }
}

/// Live ones, of the post `a`.
pub fn views(viewers: Range<u64>) -> impl Iterator<Item = Action<'static>> {
    viewers.map(|viewer| view("a", viewer, FIRST_HOUR, true))
}
