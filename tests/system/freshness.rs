//! G6: how soon a view shows, and how seldom a post is written.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::ensure;
use harness::{Program, Raw, Site, eventually, redis_client, shared_servers, takes_at_most};
use redis::Commands;
use testkit::servers::{self, Addresses, Server};
use testkit::workload::{View, now};

fn view(post: &str, user: usize) -> View {
    View { community: Some("rust".into()), ..View::new(post, format!("t2_{user}"), now()) }
}

/// Polls without backing off, which would add to the time.
fn time_until(mut done: impl FnMut() -> bool) -> Duration {
    let began = Instant::now();
    while !done() {
        assert!(began.elapsed() < testkit::PATIENCE, "it never happened");
        thread::sleep(Duration::from_millis(20));
    }
    began.elapsed()
}

/// At work, with default settings and a Redis that holds nothing else.
fn default_site(instances: usize) -> (Site, Server) {
    let redis = servers::redis::start(&Default::default()).unwrap();
    let mut site = Site::with_defaults(Addresses { redis: redis.address(), ..shared_servers() });
    site.init();
    site.scale_both(instances);
    site.send([&view("known", 0)]);
    site.settle();
    (site, redis)
}

#[test]
fn by_default_a_view_is_in_redis_within_a_second_and_in_cassandra_within_twelve() {
    let (site, redis) = default_site(1);
    let mut redis = redis_client(redis.address());
    let mut live = |post: &str| -> u64 {
        let keys: Vec<String> = redis.keys(format!("*:viewers:{post}")).unwrap();
        keys.first().map_or(0, |key| redis.pfcount(key).unwrap())
    };
    let mut users = 1..;
    takes_at_most(Duration::from_secs(1), "reaching Redis", || {
        let user = users.next().unwrap();
        let (new, before) = (format!("new_{user}"), live("known"));
        site.send(&[view("known", user), view(&new, user)]);
        time_until(|| live("known") > before && live(&new) == 1)
    });

    takes_at_most(Duration::from_secs(12), "reaching Cassandra", || {
        // Just after a flush is the worst moment to arrive.
        let [_, worst] = [(); 2].map(|()| {
            let post = format!("new_{}", users.next().unwrap());
            site.send([&view(&post, 0)]);
            time_until(|| site.tables.count(&post).is_some())
        });
        worst
    });
}

/// An instance that left without a word would cost the session timeout, which is ten seconds.
#[test]
fn a_rolling_restart_pauses_counting_for_five_seconds_at_most() {
    const POSTS: usize = 60;
    let (mut site, redis) = default_site(2);
    let (topics, mut redis, mut rounds) = (site.topics.clone(), redis_client(redis.address()), 0..);
    let mut time_through_every_partition = || {
        let round = rounds.next().unwrap();
        topics.send((0..POSTS).map(|post| Raw::from(&view(&format!("{round}_{post}"), 0))));
        time_until(|| redis.keys::<_, Vec<String>>(format!("*:viewers:{round}_*")).unwrap().len() == POSTS)
    };
    takes_at_most(Duration::from_secs(5), "the longest pause", || {
        thread::scope(|scope| {
            let (restarting, restarted) = mpsc::channel::<()>();
            let time = &mut time_through_every_partition;
            let longest = scope.spawn(move || {
                let mut longest = Duration::ZERO;
                while restarted.recv_timeout(Duration::from_millis(100)) == Err(RecvTimeoutError::Timeout) {
                    longest = longest.max(time());
                }
                longest.max(time())
            });
            for program in [Program::BOTH; 2].concat() {
                site.replace_oldest(program);
            }
            drop(restarting);
            longest.join().unwrap()
        })
    });
}

#[test]
fn a_busy_post_is_written_once_per_interval_at_most() {
    const INTERVAL: u64 = 2;
    let mut site = Site::shared();
    site.set("abacus.flush_interval", format!("{INTERVAL}s"));
    // Giving up partitions flushes out of turn.
    site.set("kafka.options.session_timeout_ms", 60_000);
    site.start();

    let (began, mut users) = (Instant::now(), 0..);
    eventually("the post to be written five times", || {
        site.send([&view("post", users.next().unwrap())]);
        ensure!(site.tables.writes("posts") >= 5);
        Ok(())
    });
    // The first flush may come at once.
    let (writes, most) = (site.tables.writes("posts") as u64, began.elapsed().as_secs() / INTERVAL + 1);
    assert!(writes <= most, "{writes} writes in {:?}", began.elapsed());
}

#[test]
fn a_post_that_has_not_changed_is_not_written() {
    let mut site = Site::running();
    let views: Vec<_> = (0..50).map(|user| view(&format!("t3_{}", user % 5), user)).collect();
    site.send(&views);
    site.settle();
    let writes = |site: &Site| ["posts", "sketches", "history", "top"].map(|table| site.tables.writes(table));
    let before = writes(&site);
    assert!(!before.contains(&0), "{before:?}");

    let flagged = site.topics.read(&site.topics.flagged);
    for restart in [false, true] {
        if restart {
            site.scale(Program::Abacus, 0);
            site.scale(Program::Abacus, 1);
        }
        // Repeats, which Nazar rejects, and countable events that Abacus has seen before.
        site.send(&views);
        let copies = flagged.iter().map(|it| Raw { key: it.key.clone(), ..Raw::bytes(it.value.clone()) });
        site.topics.send_to(&site.topics.flagged, copies);
        site.settle();
        assert_eq!(writes(&site), before, "restarted: {restart}");
    }
}
