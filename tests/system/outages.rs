//! G5: while a server is down the services wait, quietly and in bounded memory, and then recover alone.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::ensure;
use harness::faults::{cassandra, kafka, redis};
use harness::{Program, Raw, Site, Trial, eventually, shared_servers, takes_at_most};
use testkit::Proxy;
use testkit::servers::{self, Addresses, Tuning};
use testkit::workload::{BROWSER, days_ago};

const MEMORY_LIMIT: u64 = 256_000_000;

/// The promise is for the default cache. A trial's tiny one has Nazar file its logs in every batch.
fn timed_site(servers: Addresses) -> Site {
    let mut site = Site::on(servers);
    site.set("nazar.cached_views", common::settings::Nazar::default().cached_views);
    site
}

/// `outage` ends when the server is back, and has sent views since.
fn resumes_within_ten_seconds(trial: &mut Trial, mut outage: impl FnMut(&mut Trial)) {
    takes_at_most(Duration::from_secs(10), "resuming", || {
        outage(trial);
        let back = Instant::now();
        trial.site.settle();
        back.elapsed()
    });
}

#[test]
fn work_resumes_within_ten_seconds_of_a_kafka_restart_and_nothing_is_lost() {
    let mut broker = servers::kafka::start(&Default::default()).unwrap();
    Trial::on(timed_site(Addresses { kafka: broker.address(), ..shared_servers() }), |trial| {
        // Whatever piles up during an outage must not delay its end.
        trial.meanwhile = |_| std::thread::sleep(Duration::from_secs(15));
        resumes_within_ten_seconds(trial, |trial| kafka::restart(trial, &mut broker));
    });
}

#[test]
fn work_resumes_within_ten_seconds_of_a_cassandra_restart_and_nothing_is_lost() {
    let options = servers::cassandra::Options { durable: true, ..Default::default() };
    let mut node = servers::cassandra::start(&options).unwrap();
    Trial::on(timed_site(Addresses { cassandra: node.address(), ..shared_servers() }), |trial| {
        resumes_within_ten_seconds(trial, |trial| cassandra::restart(trial, &mut node));
    });
}

#[test]
fn work_resumes_within_ten_seconds_of_a_redis_restart_and_nothing_is_lost() {
    Trial::on(timed_site(shared_servers()), |trial| {
        for program in Program::BOTH {
            resumes_within_ten_seconds(trial, |trial| redis::restart_from_old_snapshot(trial, program));
        }
    });
}

#[test]
fn with_cassandra_down_abacus_stops_reading_rather_than_grow() {
    Backlog::meet_with_cassandra_down(shared_servers().cassandra, 600_000, 600_000);
}

#[test]
#[ignore = "takes half an hour"]
fn ten_million_events_over_two_million_posts_wait_and_are_worked_off_in_256_mb() {
    let (events, posts) = (10_000_000, 2_000_000);
    let options = servers::cassandra::Options { tuning: Tuning::Throughput, ..Default::default() };
    let node = servers::cassandra::start(&options).unwrap();
    let mut backlog = Backlog::meet_with_cassandra_down(node.address(), events, posts);
    backlog.cassandra.heal();
    backlog.site.wait_for_commits_within(Duration::from_hours(2), Program::Abacus);
    backlog.assert_small();

    let sample = (0..posts).step_by(1000).map(|post| backlog.site.count(&format!("t3_{post}")).views);
    assert!(harness::is_close(sample.sum(), events / 1000));
}

struct Backlog {
    site: Site,
    cassandra: Proxy,
    _redis: servers::Server,
}

impl Backlog {
    /// With default settings. Each event is countable, and the posts take turns.
    fn meet_with_cassandra_down(node: SocketAddr, events: u64, posts: u64) -> Self {
        let redis = servers::redis::start(&Default::default()).unwrap();
        let mut site =
            Site::with_defaults(Addresses { redis: redis.address(), cassandra: node, ..shared_servers() });
        let cassandra = Proxy::to(node).unwrap();
        site.set_cassandra(cassandra.address());
        site.init();

        let start = days_ago(1);
        site.topics.send((0..events).map(|event| {
            let (post, community, time) = (event % posts, event % posts % 1000, start + event as i64);
            Raw::bytes(format!(
                r#"{{"post_id":"t3_{post}","user_id":"t2_{event}","timestamp":{time},"community":"c{community}","user_agent":"{BROWSER}"}}"#
            ))
        }));
        site.scale(Program::Nazar, 1);
        for judged in (0..events).step_by(500_000) {
            site.wait_for_metric_above(Program::Nazar, "views_records_total", judged as f64);
        }
        site.wait_for_commits(Program::Nazar);

        // Abacus reads no post that it cannot load, so the worst moment is one when it holds many.
        site.scale(Program::Abacus, 1);
        let (began, abacus) = (Instant::now(), site.service(Program::Abacus));
        abacus.wait_for_metric_above("views_records_total", 200_000.0);
        cassandra.refuse();
        let mut last = (0.0, Instant::now());
        eventually("Abacus to stop reading, with records left", || {
            let read = abacus.metric("views_records_total");
            if read != last.0 {
                last = (read, Instant::now());
            }
            abacus.held_up_by(common::Server::Cassandra)?;
            ensure!(read < events as f64, "it has read {read}");
            ensure!(last.1.elapsed() > Duration::from_secs(3), "it still reads");
            Ok(())
        });
        assert_eq!(abacus.get("/livez").unwrap().0, 200);
        let lines = abacus.process.log().lines().count() as u64;
        assert!(lines <= 10 + began.elapsed().as_secs() / 5, "Abacus logged {lines} lines");

        let backlog = Self { site, cassandra, _redis: redis };
        backlog.assert_small();
        backlog
    }

    #[track_caller]
    fn assert_small(&self) {
        for service in &self.site.services {
            let (name, peak) = (service.program.name(), service.process.peak_memory().unwrap());
            println!(
                "{name} peaked at {} MB, after {} records",
                peak / 1_000_000,
                service.metric("views_records_total")
            );
            assert!(peak < MEMORY_LIMIT, "{name} peaked at {peak} bytes");
        }
    }
}
