//! What becomes of a record.

use std::borrow::Cow;

use event::flagged::Countable;
use event::{Invalid, Millis, Object, View};
use smallvec::SmallVec;

use crate::RuleId;

#[derive(Clone, Debug)]
pub enum Outcome<'a> {
    /// A tombstone, or an event that is not a view.
    Skipped,
    /// A dead letter.
    Invalid(Invalid),
    Judged(Verdict<'a>),
}

/// A view, and what the rules made of it.
#[derive(Clone, Debug)]
pub struct Verdict<'a> {
    pub(crate) object: Object<'a>,
    pub(crate) view: View<'a>,
    pub(crate) window: Option<Millis>,
    pub(crate) rejected_by: Option<RuleId>,
    pub(crate) shadows: SmallVec<[RuleId; 2]>,
}

impl Verdict<'_> {
    pub fn post(&self) -> &str {
        &self.view.post
    }

    /// The time at which the view was judged to have happened.
    pub fn time(&self) -> Millis {
        self.view.time
    }

    pub fn rejected_by(&self) -> Option<RuleId> {
        self.rejected_by
    }

    /// The shadow rules that would have rejected the view.
    pub fn shadows(&self) -> &[RuleId] {
        &self.shadows
    }

    /// What Abacus will read, unless a rule rejected the view.
    pub fn countable(&self) -> Option<Countable<'_>> {
        Some(Countable {
            viewer: self.view.viewer.filter(|_| self.rejected_by.is_none())?,
            post: Cow::Borrowed(self.post()),
            time: self.view.time,
            window: self.window,
            received: self.view.received,
            community: self.view.community.as_deref().map(Cow::Borrowed),
        })
    }
}
