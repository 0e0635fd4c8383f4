//! Sets of address ranges, for the `network` rule and the `ranges` test.

use std::net::IpAddr;
use std::sync::Arc;

use ipnet::IpNet;

use crate::file::{Loader, Table, values};

/// For each family, the first and last address of each range: sorted, and with no overlap.
#[derive(Clone, Debug)]
pub(crate) struct Ranges {
    v4: Arc<[(u128, u128)]>,
    v6: Arc<[(u128, u128)]>,
}

impl Ranges {
    /// `None` if the table has neither `ranges` nor `ranges_file`.
    pub fn read(table: &mut Table<'_>, loader: &mut Loader<'_>) -> Option<Self> {
        let inline = table.list("ranges", |value| {
            let text = values::text(value)?;
            parse(text).ok_or_else(|| format!("{text:?} {NOT_A_RANGE}"))
        });
        let filed = loader.list_files(table, "ranges_file", |line| {
            // Published lists put a remark after either mark.
            match line.split(['#', ';']).next().unwrap_or(line).trim() {
                "" => Ok(None),
                range => parse(range).map(Some).ok_or(NOT_A_RANGE),
            }
        });
        let all = [inline, filed].into_iter().flatten().reduce(|inline, filed| [inline, filed].concat())?;
        let (v4, v6) = all.into_iter().partition(|(first, _)| first.is_ipv4());
        Some(Self { v4: merge(v4), v6: merge(v6) })
    }

    pub fn contains(&self, address: IpAddr) -> bool {
        let (ranges, address) = (if address.is_ipv4() { &self.v4 } else { &self.v6 }, bits(address));
        let candidate = ranges.partition_point(|(_, last)| *last < address);
        ranges.get(candidate).is_some_and(|(first, _)| *first <= address)
    }
}

const NOT_A_RANGE: &str = "is not a range or an address; write one such as 192.0.2.0/24 or 2001:db8::/32";

fn parse(text: &str) -> Option<(IpAddr, IpAddr)> {
    let text = text.trim();
    let range = text.parse::<IpNet>().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from))?;
    let (first, last) = (range.network(), range.broadcast());
    // Events' addresses lose their IPv6 wrapping, so a range of wrapped addresses must too.
    Some(if first.to_canonical().is_ipv4() {
        (first.to_canonical(), last.to_canonical())
    } else {
        (first, last)
    })
}

fn bits(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_bits().into(),
        IpAddr::V6(address) => address.to_bits(),
    }
}

fn merge(ranges: Vec<(IpAddr, IpAddr)>) -> Arc<[(u128, u128)]> {
    let mut ranges: Vec<_> = ranges.into_iter().map(|(first, last)| (bits(first), bits(last))).collect();
    ranges.sort_unstable();
    ranges.dedup_by(|(first, last), (_, last_so_far)| {
        let overlaps = first <= last_so_far;
        if overlaps {
            *last_so_far = (*last_so_far).max(*last);
        }
        overlaps
    });
    ranges.into()
}
