//! A record that has been read, and the values in it.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::fmt;
use std::hash::Hasher;
use std::net::IpAddr;

use crate::identity::{self, Viewer};
use crate::mapping::Place;
use crate::paths::Found;
use crate::time::{LATEST, MAX_LEAD};
use crate::value::text_of_bytes;
use crate::{
    Field, Invalid, MAX_COMMUNITY_BYTES, MAX_ID_BYTES, Mapping, Millis, Object, Record, Role, object,
    parse_address, parse_time,
};

/// What counting needs to know of an event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct View<'a> {
    pub post: Cow<'a, str>,
    /// The [`Viewer::digest`], if the event names a viewer.
    pub viewer: Option<u64>,
    pub time: Millis,
    /// The record's time, or `time` if the record has none.
    pub received: Millis,
    pub community: Option<Cow<'a, str>>,
}

/// A record as a mapping reads it. Values are decoded only when asked for.
#[derive(Debug)]
pub struct Event<'m, 'a> {
    mapping: &'m Mapping,
    record: &'m Record<'a>,
    object: Object<'a>,
    found: Found<'a>,
    address: OnceCell<Option<IpAddr>>,
}

impl<'m, 'a> Event<'m, 'a> {
    #[inline]
    pub fn read(mapping: &'m Mapping, record: &'m Record<'a>) -> Result<Self, Invalid> {
        let (object, found) = mapping.paths.read(object::unwrap(record.value)?)?;
        Ok(Self { mapping, record, object, found, address: OnceCell::new() })
    }

    /// The key, headers and timestamp alone, for a record whose value cannot be read.
    pub fn envelope(mapping: &'m Mapping, record: &'m Record<'a>) -> Self {
        Self { mapping, record, object: Object::EMPTY, found: Found::default(), address: OnceCell::new() }
    }

    pub fn object(&self) -> Object<'a> {
        self.object
    }

    pub fn view(&self) -> Result<View<'a>, Invalid> {
        let post = self.post().ok_or_else(|| Invalid::NoPost(self.mapping.describe(Role::Post)))?;
        check_length("post", &post)?;
        let viewer = self.viewer();
        match &viewer {
            Some(Viewer::User(id)) => check_length("user", id)?,
            Some(Viewer::Anonymous(id)) => check_length("anonymous", id)?,
            _ => {}
        }
        let time = self.time()?;
        Ok(View {
            post,
            viewer: viewer.map(|viewer| viewer.digest()),
            time,
            received: self.received().unwrap_or(time),
            community: self.first(Role::Community, Some).filter(|name| name.len() <= MAX_COMMUNITY_BYTES),
        })
    }

    /// A field's string, number or Boolean. Empty text counts as none.
    pub fn text(&self, field: &Field) -> Option<Cow<'a, str>> {
        match field {
            Field::Role(Role::Post) => self.post(),
            Field::Role(role @ (Role::User | Role::Anonymous)) => self.id(*role),
            Field::Role(Role::Time) => self.time().ok().map(|time| time.to_string().into()),
            Field::Role(Role::Ip) => self.address().map(|address| address.to_string().into()),
            Field::Role(role @ (Role::UserAgent | Role::Community)) => self.first(*role, Some),
            Field::Viewer => self.viewer().map(|viewer| viewer.to_string().into()),
            Field::Other(places) => places.0.iter().find_map(|place| self.at(place)),
        }
    }

    /// Whether a field has text, or is an object or an array.
    pub fn has(&self, field: &Field) -> bool {
        let nests = |place: &Place| matches!(place, Place::Body(slot) if self.found.get(*slot).starts_with(['{', '[']));
        match field {
            Field::Other(places) if places.0.iter().any(nests) => true,
            _ => self.key(field).is_some(),
        }
    }

    /// A field as a means of grouping events.
    pub fn key(&self, field: &Field) -> Option<Key<'a>> {
        match field {
            Field::Role(Role::Ip) => self.address().map(identity::network_of).map(Key::Network),
            Field::Viewer => self.viewer().map(Key::Viewer),
            _ => self.text(field).map(Key::Text),
        }
    }

    /// A field as an address.
    pub fn address_in(&self, field: &Field) -> Option<IpAddr> {
        match field {
            Field::Role(Role::Ip) => self.address(),
            _ => parse_address(&self.text(field)?),
        }
    }

    fn address(&self) -> Option<IpAddr> {
        *self.address.get_or_init(|| self.first(Role::Ip, |text| parse_address(&text)))
    }

    fn post(&self) -> Option<Cow<'a, str>> {
        self.first(Role::Post, |post| match post {
            Cow::Borrowed(post) => Some(self.mapping.tidy_post(post)),
            Cow::Owned(post) => Some(self.mapping.tidy_post(&post).into_owned().into()),
        })
    }

    fn viewer(&self) -> Option<Viewer<'a>> {
        let device = || {
            let network = identity::network_of(self.address()?);
            Some(Viewer::Device {
                network,
                user_agent: self.first(Role::UserAgent, Some).unwrap_or_default(),
            })
        };
        let user = self.id(Role::User).map(Viewer::User);
        user.or_else(|| self.id(Role::Anonymous).map(Viewer::Anonymous)).or_else(device)
    }

    fn id(&self, role: Role) -> Option<Cow<'a, str>> {
        self.first(role, |id| {
            let is_nobody =
                identity::is_placeholder(&id) || self.mapping.placeholder_ids.iter().any(|it| *it == id);
            (!is_nobody).then_some(id)
        })
    }

    fn received(&self) -> Option<Millis> {
        self.record.timestamp.filter(|time| (0..=LATEST).contains(time))
    }

    fn time(&self) -> Result<Millis, Invalid> {
        let own = self.mapping.places(Role::Time).iter().find_map(|place| match place {
            // Kafka's time is in milliseconds, whatever the unit of the events.
            Place::Timestamp => self.received(),
            _ => parse_time(&self.at(place)?, self.mapping.time_unit),
        });
        match (own, self.received()) {
            (Some(own), Some(received)) if own > received + MAX_LEAD => Ok(received),
            (Some(time), _) | (None, Some(time)) => Ok(time),
            // Only a line of a file has no record time. Timeless lines all happen at once.
            (None, None) if self.first(Role::Time, Some).is_none() => Ok(0),
            (None, None) => Err(Invalid::BadTime(self.mapping.describe(Role::Time))),
        }
    }

    /// The first of a role's values that `accept` can use.
    #[inline]
    fn first<T>(&self, role: Role, accept: impl Fn(Cow<'a, str>) -> Option<T>) -> Option<T> {
        self.mapping.places(role).iter().find_map(|place| accept(self.at(place)?))
    }

    #[inline(always)]
    fn at(&self, place: &Place) -> Option<Cow<'a, str>> {
        let text = match place {
            Place::Body(slot) => self.found.text(*slot)?,
            Place::Header(name) => self.header(name)?,
            Place::Key => text_of_bytes(self.record.key?),
            Place::Timestamp => self.received()?.to_string().into(),
        };
        (!text.is_empty()).then_some(text)
    }

    fn header(&self, wanted: &str) -> Option<Cow<'a, str>> {
        Some(text_of_bytes(
            self.record.headers.iter().rfind(|(name, _)| name.eq_ignore_ascii_case(wanted))?.1,
        ))
    }
}

fn check_length(whose: &'static str, id: &str) -> Result<(), Invalid> {
    if id.len() > MAX_ID_BYTES { Err(Invalid::LongId { whose, bytes: id.len() }) } else { Ok(()) }
}

/// A value by which events are grouped: all the addresses of an IPv6 /64 are one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Key<'a> {
    Text(Cow<'a, str>),
    Network(IpAddr),
    Viewer(Viewer<'a>),
}

impl Key<'_> {
    /// Unlike `Hash`, writes the same bytes on every machine and with every compiler.
    pub fn feed(&self, hasher: &mut impl Hasher) {
        match self {
            Self::Text(text) => {
                hasher.write(text.as_bytes());
                // No text holds this byte, so "ab" and "c" differ from "a" and "bc".
                hasher.write(&[0xFF]);
            }
            Self::Network(network) => hasher.write(&identity::octets(*network)),
            Self::Viewer(viewer) => hasher.write(&viewer.digest().to_le_bytes()),
        }
    }
}

impl fmt::Display for Key<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => out.write_str(text),
            Self::Network(network) => identity::write_network(*network, out),
            Self::Viewer(viewer) => viewer.fmt(out),
        }
    }
}
