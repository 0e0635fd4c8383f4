//! A site's keyspace, read with plain CQL as any application would.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::OnceLock;

use anyhow::Result;
use scylla::client::session::Session;
use scylla::client::session_builder::SessionBuilder;
use scylla::deserialize::row::DeserializeRow;
use scylla::response::PagingState;
use scylla::serialize::row::SerializeRow;
use scylla::value::{CqlDate, CqlTimestamp};
use sketch::Sketch;
use testkit::workload::DAY;

use crate::{block_on, eventually};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Count {
    pub views: i64,
    pub viewers: i64,
}

impl PartialEq<(i64, i64)> for Count {
    fn eq(&self, &(views, viewers): &(i64, i64)) -> bool {
        *self == Count { views, viewers }
    }
}

/// In queries, `{keyspace}` stands for the site's.
pub struct Tables {
    address: SocketAddr,
    keyspace: String,
    session: OnceLock<Session>,
}

impl Tables {
    /// The `period` of the sketches that cover a post's whole life.
    pub const LIFE: i32 = -1;

    pub(crate) fn new(address: SocketAddr, keyspace: &str) -> Self {
        Self { address, keyspace: keyspace.to_owned(), session: OnceLock::new() }
    }

    pub fn session(&self) -> &Session {
        self.session.get_or_init(|| {
            let builder = SessionBuilder::new().known_node_addr(self.address).fetch_schema_metadata(false);
            eventually("Cassandra to answer", || Ok(block_on(builder.build())?))
        })
    }

    #[track_caller]
    pub fn execute(&self, cql: &str, values: impl SerializeRow) {
        block_on(self.session().query_unpaged(cql.replace("{keyspace}", &self.keyspace), values)).unwrap();
    }

    /// Every row of a query, tried until Cassandra answers.
    #[track_caller]
    pub fn rows<R: for<'a, 'b> DeserializeRow<'a, 'b>>(
        &self,
        cql: &str,
        values: impl SerializeRow,
    ) -> Vec<R> {
        eventually(cql, || self.try_rows(cql, &values))
    }

    pub fn try_rows<R: for<'a, 'b> DeserializeRow<'a, 'b>>(
        &self,
        cql: &str,
        values: impl SerializeRow,
    ) -> Result<Vec<R>> {
        let cql = cql.replace("{keyspace}", &self.keyspace);
        let (mut rows, mut from) = (Vec::new(), Some(PagingState::start()));
        while let Some(page) = from {
            let (result, next) = block_on(self.session().query_single_page(cql.as_str(), &values, page))?;
            for row in result.into_rows_result()?.rows::<R>().unwrap() {
                rows.push(row.unwrap());
            }
            from = next.into_paging_control_flow().continue_value();
        }
        Ok(rows)
    }

    pub fn count(&self, post: &str) -> Option<Count> {
        let rows = self.rows("SELECT views, viewers FROM {keyspace}.posts WHERE post_id = ?", (post,));
        rows.first().map(|&(views, viewers)| Count { views, viewers })
    }

    pub fn counts(&self) -> BTreeMap<String, Count> {
        let rows = self.rows("SELECT post_id, views, viewers FROM {keyspace}.posts", ());
        rows.into_iter().map(|(post, views, viewers)| (post, Count { views, viewers })).collect()
    }

    /// Views by post and the start of the hour.
    pub fn history(&self) -> BTreeMap<(String, i64), i64> {
        let rows = self.rows("SELECT post_id, hour, views FROM {keyspace}.history", ());
        rows.into_iter().map(|(post, CqlTimestamp(hour), views)| ((post, hour), views)).collect()
    }

    /// The busiest posts, by community and the start of the day.
    pub fn lists(&self) -> BTreeMap<(String, i64), Vec<(String, i64)>> {
        let start_of = |day: u32| (i64::from(day) - (1 << 31)) * DAY;
        let rows = self.rows("SELECT community, day, posts FROM {keyspace}.top", ());
        rows.into_iter().map(|(community, CqlDate(day), posts)| ((community, start_of(day)), posts)).collect()
    }

    /// The views, the viewers and the notes in a row of `sketches`.
    pub fn parts(bytes: &[u8]) -> [&[u8]; 3] {
        let length = |at: usize| usize::from(u16::from_be_bytes([bytes[at], bytes[at + 1]]));
        let (sketches, notes) = bytes[4..].split_at(length(0) + length(2));
        [&sketches[..length(0)], &sketches[length(0)..], notes]
    }

    /// The sketches of views and of viewers by post, period and community, each the union of its writers' rows.
    pub fn sketches(&self) -> BTreeMap<(String, i32, String), [Sketch; 2]> {
        let mut sketches = BTreeMap::<_, [Sketch; 2]>::new();
        let cql = "SELECT post_id, period, community, bytes FROM {keyspace}.sketches";
        for (post, period, community, bytes) in self.rows::<(_, _, _, Vec<u8>)>(cql, ()) {
            let unions = sketches.entry((post, period, community)).or_default();
            for (union, part) in unions.iter_mut().zip(Tables::parts(&bytes)).filter(|it| !it.1.is_empty()) {
                union.merge(&Sketch::from_bytes(part).unwrap(), |_| {});
            }
        }
        sketches.retain(|_, unions| !unions.iter().all(Sketch::is_empty));
        sketches
    }

    #[track_caller]
    pub fn hash_key(&self) -> Vec<u8> {
        let mut rows = self.rows::<(Vec<u8>,)>("SELECT key FROM {keyspace}.hash_key", ());
        assert_eq!(rows.len(), 1, "the number of hash keys");
        rows.remove(0).0
    }

    /// Replaces the key that `init` made, before any Abacus has read it. The key decides each estimate's error.
    pub fn set_hash_key(&self, key: &[u8]) {
        let (id,) = self.rows::<(i32,)>("SELECT id FROM {keyspace}.hash_key", ())[0];
        self.execute("UPDATE {keyspace}.hash_key SET key = ? WHERE id = ? IF EXISTS", (key, id));
    }

    /// How many writes a table has taken, by the node's own count.
    pub fn writes(&self, table: &str) -> i64 {
        let cql =
            "SELECT count FROM system_views.local_write_latency WHERE keyspace_name = ? AND table_name = ?";
        self.rows::<(i64,)>(cql, (&self.keyspace, table))[0].0
    }

    pub(crate) fn remove(&self) {
        let _ =
            block_on(self.session().query_unpaged(format!("DROP KEYSPACE IF EXISTS {}", self.keyspace), ()));
    }
}
