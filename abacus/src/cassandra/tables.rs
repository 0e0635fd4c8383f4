//! The engine's [`Store`], on Cassandra.

use std::rc::Rc;

use common::Fault;
use futures_util::{StreamExt, TryStreamExt, stream};
use scylla::statement::prepared::PreparedStatement;
use tokio::sync::Mutex;

use super::batches::Writes;
use super::{Cassandra, date, reader};
use crate::scope::HOUR_MILLIS;
use crate::stores::{Change, List, Listed, Published, Row, Store};
use crate::{Generation, Hour, Scope, Stamp};

const READS_IN_FLIGHT: usize = 32;
/// Writes cost Cassandra less in bursts, since its threads then seldom go to sleep.
const WRITES_IN_FLIGHT: usize = 128;
/// A read of many posts costs half as much per post. This many keeps it under Cassandra's usual guardrails.
const POSTS_PER_READ: usize = 20;
const PERIODS_PER_READ: usize = 100;

pub struct Tables {
    link: Mutex<Rc<Link>>,
    history_days: u16,
}

/// A connection, with what has been prepared on it.
struct Link {
    cassandra: Cassandra,
    writes: Writes,
    rows: PreparedStatement,
    scopes: PreparedStatement,
    totals: PreparedStatement,
    hours: PreparedStatement,
    list: PreparedStatement,
    swap_list: PreparedStatement,
}

impl Link {
    async fn new(cassandra: Cassandra, history_days: u16) -> Result<Rc<Self>, Fault> {
        let rows = "SELECT post_id, period, community, writer, bytes, WRITETIME(bytes) \
                    FROM {}.sketches WHERE post_id IN ? AND period IN ?";
        let swap_list = "UPDATE {}.top USING TTL ? SET posts = ?, candidates = ?, version = ? \
                         WHERE community = ? AND day = ? IF version = ?";
        Ok(Rc::new(Link {
            writes: Writes::prepare(&cassandra, history_days).await?,
            rows: cassandra.prepare(rows).await?,
            scopes: cassandra.prepare("SELECT period, community FROM {}.sketches WHERE post_id = ?").await?,
            totals: cassandra
                .prepare("SELECT views, viewers, WRITETIME(views) FROM {}.posts WHERE post_id = ?")
                .await?,
            hours: cassandra.prepare(reader::HISTORY).await?,
            list: cassandra
                .prepare("SELECT candidates, version FROM {}.top WHERE community = ? AND day = ?")
                .await?,
            swap_list: cassandra.prepare(swap_list).await?,
            cassandra,
        }))
    }

    async fn rows(&self, posts: Vec<&str>, periods: &[Hour]) -> Result<Vec<(String, Row)>, Fault> {
        type Columns = (String, Hour, String, i64, Option<Vec<u8>>, Option<i64>);
        let rows: Vec<Columns> = self.cassandra.select(&self.rows, (posts, periods)).await?;
        let rows = rows.into_iter().map(|(post, period, community, writer, bytes, stamp)| {
            let (scope, stamp) = (Scope { period, community: community.into() }, Stamp(stamp.unwrap_or(0)));
            (post, Row { scope, writer, stamp, bytes: bytes.unwrap_or_default() })
        });
        Ok(rows.collect())
    }
}

impl Tables {
    pub async fn new(cassandra: Cassandra, history_days: u16) -> Result<Self, Fault> {
        Ok(Tables { link: Mutex::new(Link::new(cassandra, history_days).await?), history_days })
    }

    async fn link(&self) -> Result<Rc<Link>, Fault> {
        let mut link = self.link.lock().await;
        if link.cassandra.is_cut_off() {
            *link = Link::new(Cassandra::connect(&link.cassandra.settings).await?, self.history_days).await?;
        }
        Ok(link.clone())
    }
}

impl Store for Tables {
    async fn rows(&self, wanted: &[(&str, Vec<Hour>)]) -> Result<Vec<Vec<Row>>, Fault> {
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        let link = &self.link().await?;
        let mut order: Vec<_> = (0..wanted.len()).collect();
        order.sort_by_key(|&index| &wanted[index].1);
        let groups = order.chunk_by(|&a, &b| wanted[a].1 == wanted[b].1).flat_map(|alike| {
            alike.chunks((PERIODS_PER_READ / wanted[alike[0]].1.len().max(1)).clamp(1, POSTS_PER_READ))
        });
        let reads = stream::iter(groups).map(|group| async move {
            let posts = group.iter().map(|&index| wanted[index].0).collect();
            Ok::<_, Fault>((group, link.rows(posts, &wanted[group[0]].1).await?))
        });
        let mut reads = reads.buffer_unordered(READS_IN_FLIGHT);
        let mut found = vec![Vec::new(); wanted.len()];
        while let Some((group, rows)) = reads.try_next().await? {
            for (post, row) in rows {
                if let Some(&index) = group.iter().find(|&&index| wanted[index].0 == post) {
                    found[index].push(row);
                }
            }
        }
        Ok(found)
    }

    async fn published(&self, post: &str) -> Result<Published, Fault> {
        let link = self.link().await?;
        let (views, viewers, stamp): (_, _, Option<i64>) =
            link.cassandra.select(&link.totals, (post,)).await?.pop().unwrap_or_default();
        let hours = reader::hours(link.cassandra.select(&link.hours, (post,)).await?);
        Ok(Published {
            counts: reader::counts(views, viewers),
            generation: Stamp(stamp.unwrap_or(0)).generation(),
            hours: hours.map(|(start, views)| ((start / HOUR_MILLIS) as Hour, views)).collect(),
        })
    }

    async fn days(&self, post: &str) -> Result<Vec<Scope>, Fault> {
        let link = self.link().await?;
        let scopes: Vec<(Hour, String)> = link.cassandra.select(&link.scopes, (post,)).await?;
        let scopes =
            scopes.into_iter().map(|(period, community)| Scope { period, community: community.into() });
        let mut days: Vec<_> = scopes.filter(Scope::is_day).collect();
        days.dedup();
        Ok(days)
    }

    async fn write(&self, writes: &[(&str, Vec<Change>)]) -> Result<(), Fault> {
        if writes.is_empty() {
            return Ok(());
        }
        let link = self.link().await?;
        let cassandra = &link.cassandra;
        let requests = stream::iter(link.writes.requests(cassandra, writes)).map(|request| async move {
            let sent = cassandra.session.batch(&request.batch, &request.values).await;
            sent.map(drop).map_err(|error| cassandra.failed(error))
        });
        requests.buffer_unordered(WRITES_IN_FLIGHT).try_collect().await
    }

    async fn list(&self, day: &Scope) -> Result<(List, Option<i64>), Fault> {
        type Candidate = (String, i64, i32);
        let link = self.link().await?;
        let (entries, version): (Option<Vec<Candidate>>, _) = link
            .cassandra
            .select(&link.list, (&*day.community, date(day.period)))
            .await?
            .pop()
            .unwrap_or_default();
        let listed = |(post, views, era): Candidate| Listed {
            post: post.into(),
            views: views as u64,
            era: Generation(era),
        };
        Ok((List(entries.into_iter().flatten().map(listed).collect()), version))
    }

    async fn swap_list(&self, day: &Scope, version: Option<i64>, list: &List) -> Result<bool, Fault> {
        let link = self.link().await?;
        let shown: Vec<_> = list.shown().map(|(post, views)| (post, views as i64)).collect();
        let entries: Vec<_> =
            list.0.iter().map(|entry| (&*entry.post, entry.views as i64, entry.era.0)).collect();
        let next = version.unwrap_or(0).wrapping_add(1);
        let values =
            (link.writes.time_to_live, shown, entries, next, &*day.community, date(day.period), version);
        link.cassandra.try_write(&link.swap_list, values).await
    }
}
