//! Instances replaced as the Deployments' strategy replaces them.

use std::sync::mpsc::{self, TryRecvError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::ensure;
use harness::{Program, Raw, Site, Tables, Topics, eventually, shared_servers, takes_at_most};
use testkit::workload::{View, now};

const PARTITIONS: i32 = 4;

/// How long it takes until views sent through every partition are all stored.
fn delay(topics: &Topics, tables: &Tables) -> Duration {
    let posts: Vec<_> = (0..5 * PARTITIONS).map(|_| format!("t3_{}", fastrand::u64(..))).collect();
    let record =
        |(at, post)| Raw { partition: Some(at % PARTITIONS), ..Raw::from(&View::new(post, "ann", now())) };
    let began = Instant::now();
    topics.send((0..).zip(&posts).map(record));
    eventually("the views to be stored", || {
        let stored =
            tables.try_rows::<(i64,)>("SELECT views FROM {keyspace}.posts WHERE post_id IN ?", (&posts,))?;
        ensure!(stored.len() == posts.len(), "{} are", stored.len());
        Ok(began.elapsed())
    })
}

#[test]
fn a_rolling_restart_holds_no_view_back_for_more_than_a_few_seconds() {
    // With the real session timeout, which an instance that left without a word would cost.
    let mut site = Site::with_defaults(shared_servers());
    site.set("kafka.partitions", PARTITIONS);
    site.set("abacus.flush_interval", "500ms");
    site.init();
    site.scale_both(2);
    let (topics, tables) = (site.topics.clone(), site.tables.clone());
    delay(&topics, &tables);

    takes_at_most(Duration::from_secs(5), "the slowest view of a rolling restart", || {
        let (restarting, stop) = mpsc::channel::<()>();
        thread::scope(|scope| {
            let (topics, tables) = (&topics, &tables);
            let slowest = scope.spawn(move || {
                let mut slowest = Duration::ZERO;
                while stop.try_recv() == Err(TryRecvError::Empty) {
                    slowest = slowest.max(delay(topics, tables));
                }
                slowest.max(delay(topics, tables))
            });
            for program in [Program::BOTH; 2].concat() {
                site.scale(program, 3);
                site.instances(program).last().unwrap().wait_until_working();
                site.scale(program, 2);
            }
            drop(restarting);
            slowest.join().unwrap()
        })
    });
}
