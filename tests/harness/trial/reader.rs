//! An application that reads Cassandra all through a trial, and must never see a number fall.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::Result;
use scylla::value::CqlTimestamp;

use super::stream::may_fall;
use crate::Tables;

const PERIOD: Duration = Duration::from_millis(200);

/// Every published number, by post and by what it counts.
type Numbers = BTreeMap<(String, String), i64>;

pub(super) struct Reader {
    /// Dropping this ends the thread, which returns the last numbers that it saw.
    running: Sender<()>,
    thread: JoinHandle<Numbers>,
}

impl Reader {
    pub fn start(tables: Arc<Tables>) -> Self {
        let (running, ended) = mpsc::channel();
        let thread = thread::spawn(move || {
            let mut seen = Numbers::new();
            while ended.recv_timeout(PERIOD) == Err(RecvTimeoutError::Timeout) {
                // Cassandra itself may be down.
                let Ok(numbers) = read(&tables) else { continue };
                for (name, before) in &seen {
                    let now = numbers.get(name);
                    assert!(now >= Some(before), "{name:?} fell from {before} to {now:?}");
                }
                seen = numbers;
            }
            seen
        });
        Self { running, thread }
    }

    #[track_caller]
    pub fn finish(self) {
        drop(self.running);
        let seen = self.thread.join().expect("a reader saw a stored count fall");
        assert!(!seen.is_empty(), "the reader saw no count");
    }
}

fn read(tables: &Tables) -> Result<Numbers> {
    let mut numbers = Numbers::new();
    let posts = "SELECT post_id, views, viewers FROM {keyspace}.posts";
    for (post, views, viewers) in tables.try_rows::<(String, i64, i64)>(posts, ())? {
        numbers.insert((post.clone(), "views".into()), views);
        numbers.insert((post, "viewers".into()), viewers);
    }
    let history = "SELECT post_id, hour, views FROM {keyspace}.history";
    for (post, CqlTimestamp(hour), views) in tables.try_rows(history, ())? {
        numbers.insert((post, format!("views in hour {hour}")), views);
    }
    numbers.retain(|(post, _), _| !may_fall(post));
    Ok(numbers)
}
