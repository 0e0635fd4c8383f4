//! Where each value is found in a record: the `[event]` table of a rules file.

use std::borrow::Cow;

use crate::paths::{Paths, Slot};
use crate::{Source, TimeUnit, url};

/// A value that has a meaning of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Post,
    User,
    Anonymous,
    Time,
    UserAgent,
    Ip,
    Community,
}

impl Role {
    pub const ALL: [Self; 7] =
        [Self::Post, Self::User, Self::Anonymous, Self::Time, Self::UserAgent, Self::Ip, Self::Community];

    /// What a rules file calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Post => "post",
            Self::User => "user",
            Self::Anonymous => "anonymous",
            Self::Time => "time",
            Self::UserAgent => "user_agent",
            Self::Ip => "ip",
            Self::Community => "community",
        }
    }

    fn default_source(self) -> Source {
        let key = match self {
            Self::Post => "post_id",
            Self::User => "user_id",
            Self::Anonymous => "anonymous_id",
            Self::Time => "timestamp",
            Self::UserAgent | Self::Ip | Self::Community => self.name(),
        };
        Source::Path(vec![key.to_owned()])
    }
}

/// Anything that a rule can ask of an event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Field {
    Role(Role),
    Viewer,
    /// Made by [`Mapping::field`], for the events which that mapping reads.
    Other(Places),
}

impl Field {
    /// The field that this name stands for under any mapping.
    pub fn named(name: &str) -> Option<Self> {
        let role = Role::ALL.into_iter().find(|role| role.name() == name);
        role.map(Self::Role).or((name == "viewer").then_some(Self::Viewer))
    }
}

/// Places to try in order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Places(pub(crate) Vec<Place>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Body(Slot),
    Header(String),
    Key,
    Timestamp,
}

/// How to read the records of a topic.
#[derive(Clone, Debug)]
pub struct Mapping {
    pub time_unit: TimeUnit,
    /// Whether post ids are URLs, to be reduced to their paths.
    pub tidy_urls: bool,
    /// Ids that stand for nobody, besides the usual `undefined` and `null`.
    pub placeholder_ids: Vec<String>,
    pub(crate) paths: Paths,
    /// For each role, its places and their names.
    roles: Vec<(Places, String)>,
    reads_headers: bool,
}

impl Default for Mapping {
    fn default() -> Self {
        Self::new(|_| None)
    }
}

impl Mapping {
    /// `sources_of` gives a role's sources, or `None` for its default.
    pub fn new(mut sources_of: impl FnMut(Role) -> Option<Vec<Source>>) -> Self {
        let mut mapping = Self {
            time_unit: TimeUnit::Auto,
            tidy_urls: false,
            placeholder_ids: Vec::new(),
            paths: Paths::default(),
            roles: Vec::new(),
            reads_headers: false,
        };
        for role in Role::ALL {
            let sources = sources_of(role).unwrap_or_else(|| vec![role.default_source()]);
            let names: Vec<_> = sources.iter().map(|source| format!("\"{source}\"")).collect();
            let places = mapping.want(&sources);
            mapping.roles.push((places, names.join(" or ")));
        }
        mapping
    }

    /// Has one more field read from every event: the first of `sources` that holds a value.
    pub fn field(&mut self, sources: &[Source]) -> Field {
        Field::Other(self.want(sources))
    }

    fn want(&mut self, sources: &[Source]) -> Places {
        self.reads_headers |= sources.iter().any(|source| matches!(source, Source::Header(_)));
        let place = |source: &Source| match source {
            Source::Path(steps) => Place::Body(self.paths.want(steps)),
            Source::Header(name) => Place::Header(name.clone()),
            Source::Key => Place::Key,
            Source::Timestamp => Place::Timestamp,
        };
        Places(sources.iter().map(place).collect())
    }

    /// If not, a caller can save the cost of fetching a record's headers.
    pub fn reads_headers(&self) -> bool {
        self.reads_headers
    }

    /// The id under which a post is counted.
    pub fn tidy_post<'a>(&self, post: &'a str) -> Cow<'a, str> {
        if self.tidy_urls { url::tidy(post) } else { Cow::Borrowed(post) }
    }

    #[inline]
    pub(crate) fn places(&self, role: Role) -> &[Place] {
        &self.roles[role as usize].0.0
    }

    pub(crate) fn describe(&self, role: Role) -> String {
        self.roles[role as usize].1.clone()
    }
}
