//! The queries that any application makes, for `viewctl`. `docs/reading.md` has them too.

use common::Fault;
use event::Millis;
use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::civil::Date;
use scylla::value::CqlTimestamp;

use super::{Cassandra, date};
use crate::Counts;

const QUERIES_IN_FLIGHT: usize = 64;

pub(super) const HISTORY: &str = "SELECT hour, views FROM {}.history WHERE post_id = ?";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Published {
    pub counts: Counts,
    pub updated_at: Millis,
}

/// Each post's row, if it has one.
pub async fn posts(cassandra: &Cassandra, posts: &[String]) -> Result<Vec<Option<Published>>, Fault> {
    let select =
        &cassandra.prepare("SELECT views, viewers, updated_at FROM {}.posts WHERE post_id = ?").await?;
    let queries = stream::iter(posts).map(|post| async move {
        let row = cassandra
            .select::<(Option<i64>, Option<i64>, Option<CqlTimestamp>)>(select, (post,))
            .await?
            .pop();
        Ok(row.map(|(views, viewers, time)| Published {
            counts: counts(views, viewers),
            updated_at: time.map_or(0, |time| time.0),
        }))
    });
    queries.buffered(QUERIES_IN_FLIGHT).try_collect().await
}

pub(super) fn counts(views: Option<i64>, viewers: Option<i64>) -> Counts {
    let number = |stored: Option<i64>| stored.unwrap_or(0).max(0) as u64;
    Counts { views: number(views), viewers: number(viewers) }
}

/// The start and the views of each hour that has any, newest first.
pub async fn history(cassandra: &Cassandra, post: &str) -> Result<Vec<(Millis, u64)>, Fault> {
    Ok(hours(cassandra.query(HISTORY, (post,)).await?).collect())
}

pub(super) fn hours(rows: Vec<(CqlTimestamp, i64)>) -> impl Iterator<Item = (Millis, u64)> {
    rows.into_iter().map(|(start, views)| (start.0, views as u64))
}

/// Posts and their views, busiest first.
pub async fn top(cassandra: &Cassandra, community: &str, day: Date) -> Result<Vec<(String, u64)>, Fault> {
    let day = date(day.duration_since(Date::constant(1970, 1, 1)).as_hours() as i32);
    let cql = "SELECT posts FROM {}.top WHERE community = ? AND day = ?";
    let rows = cassandra.query::<(Option<Vec<(String, i64)>>,)>(cql, (community, day)).await?;
    Ok(rows
        .into_iter()
        .flat_map(|(posts,)| posts)
        .flatten()
        .map(|(post, views)| (post, views as u64))
        .collect())
}
