//! Turns changes into statements, and statements into batches.
//!
//! All tables of a post share its partition key, so its statements are one mutation of any size. Small posts
//! with the same replicas share an unlogged batch, which costs Cassandra less than half as much per post.

use std::collections::BTreeMap;

use common::Fault;
use scylla::serialize::row::SerializeRow;
use scylla::statement::batch::{Batch, BatchType};
use scylla::statement::prepared::PreparedStatement;
use scylla::value::CqlTimestamp;

use super::{Cassandra, token};
use crate::scope::HOUR_MILLIS;
use crate::stores::{Change, Row};

/// Past either of these, Cassandra logs a warning for each batch by default.
const BATCH_POSTS: usize = 10;
const BATCH_BYTES: usize = 5 * 1024;
/// What Cassandra counts for each, besides blobs and names.
const ROW_BYTES: usize = 60;
const CELL_BYTES: usize = 28;
const DAY_SECONDS: i32 = 24 * 60 * 60;

type Values<'a> = Box<dyn SerializeRow + 'a>;

pub struct Writes {
    /// Of hours and lists.
    pub time_to_live: i32,
    /// A `TTL` costs Cassandra a little even where it is 0.
    put_for_good: PreparedStatement,
    put_for_now: PreparedStatement,
    drop: PreparedStatement,
    set_aside: PreparedStatement,
    totals: PreparedStatement,
    hour: PreparedStatement,
    erase: Vec<PreparedStatement>,
}

pub struct Request<'a> {
    pub batch: Batch,
    pub values: Vec<Values<'a>>,
    posts: usize,
    bytes: usize,
}

impl Writes {
    pub async fn prepare(cassandra: &Cassandra, history_days: u16) -> Result<Self, Fault> {
        const ROW: &str = "WHERE post_id = ? AND period = ? AND community = ? AND writer = ?";
        let put = |table, using| format!("UPDATE {{}}.{table} USING {using} SET bytes = ? {ROW}");
        let mut erase = Vec::new();
        for table in ["posts", "history", "sketches", "damaged"] {
            erase.push(
                cassandra
                    .prepare(&format!("DELETE FROM {{}}.{table} USING TIMESTAMP ? WHERE post_id = ?"))
                    .await?,
            );
        }
        let totals =
            "UPDATE {}.posts USING TIMESTAMP ? SET views = ?, viewers = ?, updated_at = ? WHERE post_id = ?";
        let hour =
            "UPDATE {}.history USING TIMESTAMP ? AND TTL ? SET views = ? WHERE post_id = ? AND hour = ?";
        Ok(Writes {
            time_to_live: i32::from(history_days) * DAY_SECONDS,
            put_for_good: cassandra.prepare(&put("sketches", "TIMESTAMP ?")).await?,
            put_for_now: cassandra.prepare(&put("sketches", "TTL ? AND TIMESTAMP ?")).await?,
            drop: cassandra.prepare(&format!("DELETE FROM {{}}.sketches USING TIMESTAMP ? {ROW}")).await?,
            set_aside: cassandra.prepare(&put("damaged", "TIMESTAMP ?")).await?,
            totals: cassandra.prepare(totals).await?,
            hour: cassandra.prepare(hour).await?,
            erase,
        })
    }

    pub fn requests<'a>(&self, cassandra: &Cassandra, writes: &'a [(&str, Vec<Change>)]) -> Vec<Request<'a>> {
        let cluster = cassandra.session.get_cluster_state();
        let now = CqlTimestamp(jiff::Timestamp::now().as_millisecond());
        let (mut open, mut full) = (BTreeMap::<_, Request<'a>>::new(), Vec::new());
        for (post, changes) in writes {
            let replicas = cluster.get_token_endpoints(&cassandra.settings.keyspace, "posts", token(post));
            let mut replicas: Vec<_> = replicas.iter().map(|(node, _)| node.host_id).collect();
            replicas.sort_unstable();

            let bytes: usize = changes.iter().map(|change| post.len() + bytes_of(change)).sum();
            let mut alone = Request::new();
            let request = match open.entry(replicas).or_insert_with(Request::new) {
                _ if bytes > BATCH_BYTES / 2 => &mut alone,
                request => {
                    if request.posts == BATCH_POSTS || request.bytes + bytes > BATCH_BYTES {
                        full.push(std::mem::replace(request, Request::new()));
                    }
                    request
                }
            };
            (request.posts, request.bytes) = (request.posts + 1, request.bytes + bytes);
            changes.iter().for_each(|change| self.add(request, post, change, now));
            full.extend((alone.posts > 0).then_some(alone));
        }
        full.extend(open.into_values().filter(|request| request.posts > 0));
        full
    }

    fn add<'a>(&self, request: &mut Request<'a>, post: &'a str, change: &'a Change, now: CqlTimestamp) {
        let mut push = |statement: &PreparedStatement, values: Values<'a>| {
            request.batch.append_statement(statement.clone());
            request.values.push(values);
        };
        let row_values = |Row { scope, writer, stamp, bytes }: &'a Row| {
            (stamp.0, bytes, post, scope.period, &*scope.community, writer)
        };
        match *change {
            Change::Put(ref row) if row.scope.is_life() => {
                push(&self.put_for_good, Box::new(row_values(row)))
            }
            Change::Put(ref row) => {
                let (stamp, bytes, post, period, community, writer) = row_values(row);
                // An hour's sketch outlives its count, which would otherwise start again below itself.
                let lifetime = self.time_to_live + 60;
                push(&self.put_for_now, Box::new((lifetime, stamp, bytes, post, period, community, writer)));
            }
            Change::SetAside(ref row) => push(&self.set_aside, Box::new(row_values(row))),
            Change::Drop { ref scope, writer, stamp } => {
                push(&self.drop, Box::new((stamp.0, post, scope.period, &*scope.community, writer)));
            }
            Change::Totals { counts, generation } => {
                let (views, viewers) = (counts.views as i64, counts.viewers as i64);
                // Of two cells with one stamp, Cassandra keeps the greater value.
                push(&self.totals, Box::new((generation.stamp(0).0, views, viewers, now, post)));
            }
            // Here a tie would go to the later expiry, so the count is in the stamp.
            Change::Hour { hour, views, era } => {
                let hour = CqlTimestamp(i64::from(hour) * HOUR_MILLIS);
                push(&self.hour, Box::new((era.stamp(views).0, self.time_to_live, views as i64, post, hour)));
            }
            Change::Erase { era } => {
                self.erase.iter().for_each(|erase| push(erase, Box::new((era.start().0, post))))
            }
        }
    }
}

impl Request<'_> {
    fn new() -> Self {
        let mut batch = Batch::new(BatchType::Unlogged);
        batch.set_is_idempotent(true);
        Request { batch, values: Vec::new(), posts: 0, bytes: 0 }
    }
}

/// What a change adds to a batch's size, at most.
fn bytes_of(change: &Change) -> usize {
    ROW_BYTES
        + match change {
            Change::Put(row) | Change::SetAside(row) => {
                CELL_BYTES + row.scope.community.len() + row.bytes.len()
            }
            Change::Drop { scope, .. } => scope.community.len(),
            Change::Totals { .. } => 3 * CELL_BYTES,
            Change::Hour { .. } => CELL_BYTES,
            Change::Erase { .. } => 0,
        }
}
