//! A rules file, once it has been read.

use std::borrow::Cow;
use std::io;

use event::{BadSource, Mapping, Millis};

use crate::cases::{self, Case, TestReport};
use crate::condition::Scope;
use crate::kinds::{Kind, Stateful, Stateless};
use crate::{Mistakes, Probe, file, ledger};

/// A rule's place in [`Rules::names`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RuleId(pub usize);

#[derive(Clone, Debug)]
pub(crate) struct Rule {
    pub name: String,
    pub shadow: bool,
    pub scope: Scope,
    pub kind: Kind,
}

impl Rule {
    pub const NO_VIEWER: &str = "no-viewer";

    fn new(name: &str, kind: Kind) -> Self {
        Self { name: name.to_owned(), shadow: false, scope: Scope::default(), kind }
    }

    /// The window, if this rule rejects repeats.
    pub fn repeat_window(&self) -> Option<Millis> {
        match &self.kind {
            Kind::Stateful(Stateful { book, .. }) if book.kind == ledger::Kind::Repeat && !self.shadow => {
                Some(book.window)
            }
            _ => None,
        }
    }

    /// The rules of a file that has none.
    pub fn defaults() -> Vec<Self> {
        vec![
            Self::new("bot", Kind::Stateless(Stateless::Bots(Default::default()))),
            Self::new("repeat", Kind::Stateful(Stateful::default_repeat("repeat"))),
        ]
    }
}

/// How to read events, and the rules to judge them by.
#[derive(Clone, Debug)]
pub struct Rules {
    pub(crate) mapping: Mapping,
    /// Which records are views.
    pub(crate) views: Scope,
    pub(crate) rules: Vec<Rule>,
    pub(crate) cases: Vec<Case>,
    pub(crate) remarks: Vec<String>,
}

/// What applies without a rules file.
impl Default for Rules {
    fn default() -> Self {
        Self::new(Mapping::default(), Scope::default(), Rule::defaults())
    }
}

impl Rules {
    pub(crate) fn new(mapping: Mapping, views: Scope, mut rules: Vec<Rule>) -> Self {
        rules.insert(0, Rule::new(Rule::NO_VIEWER, Kind::Stateless(Stateless::NoViewer)));
        Self { mapping, views, rules, cases: Vec::new(), remarks: Vec::new() }
    }

    /// Reads a rules file. `name` is for messages, and `read` gives the bytes of a list file by the
    /// name that the rules file has for it.
    pub fn parse(
        name: &str,
        bytes: &[u8],
        read: &mut dyn FnMut(&str) -> io::Result<Vec<u8>>,
    ) -> Result<Self, Mistakes> {
        file::parse(name, bytes, read)
    }

    /// What is allowed but may not be meant, a line each.
    pub fn remarks(&self) -> &[String] {
        &self.remarks
    }

    /// Runs the file's `[[test]]` cases.
    pub fn run_tests(&self) -> TestReport {
        cases::run(self)
    }

    /// Each rule's name and whether it is a shadow rule, in order of [`RuleId`].
    pub fn names(&self) -> impl Iterator<Item = (&str, bool)> {
        self.rules.iter().map(|rule| (rule.name.as_str(), rule.shadow))
    }

    pub fn name(&self, rule: RuleId) -> &str {
        &self.rules[rule.0].name
    }

    /// The id under which a post is counted.
    pub fn tidy_post<'a>(&self, post: &'a str) -> Cow<'a, str> {
        self.mapping.tidy_post(post)
    }

    /// If not, records may be judged without their headers.
    pub fn reads_headers(&self) -> bool {
        self.mapping.reads_headers()
    }

    /// A reader of one field, named as a rule would name it.
    pub fn probe(&self, field: &str) -> Result<Probe, BadSource> {
        Probe::new(self.mapping.clone(), field)
    }
}
