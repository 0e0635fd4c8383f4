//! Who viewed.

use std::borrow::Cow;
use std::fmt;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use xxhash_rust::xxh3::xxh3_64_with_seed;

/// What clients send for an id that they do not have. Taken as ids, these would merge strangers.
const PLACEHOLDERS: [&str; 9] = [
    "undefined",
    "null",
    "NULL",
    "(null)",
    "None",
    "NaN",
    "false",
    "[object Object]",
    "00000000-0000-0000-0000-000000000000",
];

pub(crate) fn is_placeholder(id: &str) -> bool {
    let id = id.trim_ascii();
    matches!(id, "" | "-") || PLACEHOLDERS.contains(&id)
}

/// The best identity that an event offers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Viewer<'a> {
    User(Cow<'a, str>),
    Anonymous(Cow<'a, str>),
    Device { network: IpAddr, user_agent: Cow<'a, str> },
}

impl Viewer<'_> {
    /// Stored sketches are built on this value: if it changed, every viewer would count again.
    /// Each kind has its own seed, which keeps user 42 apart from anonymous 42.
    pub fn digest(&self) -> u64 {
        match self {
            Self::User(id) => xxh3_64_with_seed(id.as_bytes(), 1),
            Self::Anonymous(id) => xxh3_64_with_seed(id.as_bytes(), 2),
            Self::Device { network, user_agent } => {
                xxh3_64_with_seed(user_agent.as_bytes(), xxh3_64_with_seed(&octets(*network), 3))
            }
        }
    }
}

impl fmt::Display for Viewer<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User(id) => write!(out, "user {id}"),
            Self::Anonymous(id) => write!(out, "anonymous {id}"),
            Self::Device { network, user_agent } => {
                out.write_str("address ")?;
                write_network(*network, out)?;
                write!(out, " {user_agent}")
            }
        }
    }
}

/// Reads an address as servers log it: bare, with a port, in brackets, with a zone, or first in an
/// `X-Forwarded-For` list. An IPv4 address in IPv6 form comes back as IPv4.
pub fn parse_address(text: &str) -> Option<IpAddr> {
    let decorated = || {
        let first = text.split(',').next()?.trim();
        let bare = first.trim_matches(['[', ']']).split('%').next()?;
        bare.parse().ok().or_else(|| first.parse().ok().map(|socket: SocketAddr| socket.ip()))
    };
    text.parse().ok().or_else(decorated).map(|address: IpAddr| address.to_canonical())
}

/// One IPv6 subscriber has a whole /64 and moves about in it.
pub(crate) fn network_of(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V4(_) => address,
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
    }
}

pub(crate) fn write_network(network: IpAddr, out: &mut fmt::Formatter<'_>) -> fmt::Result {
    write!(out, "{network}{}", if network.is_ipv6() { "/64" } else { "" })
}

pub(crate) fn octets(address: IpAddr) -> [u8; 16] {
    match address {
        IpAddr::V4(address) => address.to_ipv6_mapped().octets(),
        IpAddr::V6(address) => address.octets(),
    }
}
