//! The check behind the guarantees: one seeded stream, counted under faults and again undisturbed.
//!
//! Both runs have the same hash key, so they must end equal register for register.

mod audit;
mod reader;
mod stream;

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use common::Server as Kind;
use fastrand::Rng;
use testkit::Proxy;
use testkit::servers::{Server, redis};

use crate::{Program, Site, eventually};
use reader::Reader;
use stream::Stream;

/// Portions that wait in Kafka before any service starts. They span 18 windows.
const BACKLOG: usize = 8;
/// How often [`Trial::feed_until`] sends more.
const PACE: Duration = Duration::from_secs(2);

/// Two instances of each service at work, each service with a Redis that may be broken.
pub struct Trial {
    reader: Reader,
    pub site: Site,
    pub rng: Rng,
    /// The services reach Cassandra through this.
    pub cassandra_link: Proxy,
    /// What else goes wrong at the worst moment of a lasting fault. It must not wait for the services.
    pub meanwhile: fn(&mut Trial),
    stores: [Store; 2],
    stream: Stream,
    nazar_forgot: bool,
}

/// A service's own Redis, and the way to it.
pub struct Store {
    pub server: Server,
    pub link: Proxy,
}

impl Store {
    fn start() -> Self {
        let server = redis::start(&redis::Options::default()).unwrap();
        Self { link: Proxy::to(server.address()).unwrap(), server }
    }

    #[track_caller]
    pub fn call(&self, command: &str) -> String {
        redis::call(self.server.address(), command).unwrap()
    }
}

impl Trial {
    /// The whole check on the shared servers. `TRIAL_SEED` repeats the stream of an earlier run.
    pub fn of(fault: impl FnOnce(&mut Trial)) {
        Self::on(Site::shared(), fault);
    }

    pub fn on(site: Site, fault: impl FnOnce(&mut Trial)) {
        let seed =
            std::env::var("TRIAL_SEED").map_or(fastrand::u64(..1_000_000), |seed| seed.parse().unwrap());
        println!("TRIAL_SEED={seed}");
        let mut trial = Self::start(site, seed);
        fault(&mut trial);
        trial.check();
    }

    /// A site that names `nazar.redis` and `abacus.redis` keeps them.
    pub fn start(mut site: Site, seed: u64) -> Self {
        let stores = [Store::start(), Store::start()];
        for (program, store) in Program::BOTH.iter().zip(&stores) {
            let key = format!("{}.redis.url", program.name());
            if site.setting(&key).is_none() {
                site.set(&key, format!("redis://{}", store.link.address()));
            }
        }
        // So that faults meet Nazar's tables as well as its logs.
        if site.setting("nazar.cached_views").is_none() {
            site.set("nazar.cached_views", 1000);
        }
        let cassandra_link = Proxy::to(site.servers.cassandra).unwrap();
        site.set_cassandra(cassandra_link.address());
        site.init();

        let mut stream = Stream::new(seed);
        (0..BACKLOG).for_each(|_| stream.send_portion(&site.topics));
        let reader = Reader::start(site.tables.clone());
        site.scale_both(2);
        site.wait_for_metric_above(Program::Abacus, "views_counted_total", 0.0);
        let rng = Rng::with_seed(seed);
        Self { reader, site, rng, cassandra_link, meanwhile: |_| {}, stores, stream, nazar_forgot: false }
    }

    pub fn store(&mut self, program: Program) -> &mut Store {
        &mut self.stores[program as usize]
    }

    /// Says that a program's Redis is about to lose keys. If they are Nazar's, verdicts may change (G4).
    pub fn allow_forgetting(&mut self, program: Program) {
        self.nazar_forgot |= program == Program::Nazar;
    }

    /// Says that posts are about to have two owners. A removal may then take later views with it.
    #[track_caller]
    pub fn leave_removed_posts_alone(&mut self) {
        self.site.settle();
        self.stream.last_revival = self.stream.last_revival.min(self.stream.portions);
    }

    /// Sends the next portion of the stream.
    pub fn feed(&mut self) {
        self.stream.send_portion(&self.site.topics);
    }

    #[track_caller]
    pub fn feed_and_settle(&mut self) {
        self.feed();
        self.site.settle();
    }

    /// Keeps traffic coming until `probe` succeeds.
    #[track_caller]
    pub fn feed_until<T>(&mut self, what: &str, mut probe: impl FnMut(&mut Trial) -> Result<T>) -> T {
        let mut due = Instant::now();
        eventually(what, || {
            if Instant::now() >= due {
                self.feed();
                due = Instant::now() + PACE;
            }
            probe(self)
        })
    }

    /// Keeps traffic coming until an instance has read some, and returns its place in `site.services`.
    #[track_caller]
    pub fn catch_at_work(&mut self, program: Program) -> usize {
        let read = |trial: &Trial| -> Vec<(usize, f64)> {
            let ours = trial.site.services.iter().enumerate().filter(|(_, it)| it.program == program);
            ours.map(|(place, service)| (place, service.metric("views_records_total"))).collect()
        };
        let before = read(self);
        self.feed_until(&format!("{} to read", program.name()), |trial| {
            let busy = read(trial).into_iter().zip(&before).find(|(now, before)| now != *before);
            busy.map(|((place, _), _)| place).context("none has")
        })
    }

    /// Keeps traffic coming until a fault has bitten: an instance says that it waits for `server`.
    #[track_caller]
    pub fn feed_until_held_up(&mut self, program: Program, server: Kind) {
        self.feed_until(&format!("{} to wait for {server:?}", program.name()), |trial| {
            trial.site.instances(program).find_map(|it| it.held_up_by(server).ok()).context("none does")
        });
        (self.meanwhile)(self);
    }

    /// Waits for recovery, counts the same stream undisturbed, and compares.
    #[track_caller]
    pub fn check(mut self) {
        self.site.settle();

        let mut twin = Site::on(self.site.servers);
        twin.init();
        twin.tables.set_hash_key(&self.site.tables.hash_key());
        let truth = self.stream.send_again(&twin.topics);
        twin.scale_both(1);
        twin.settle();
        audit::is_near_the_truth(&twin, &truth);

        let verdicts = audit::account_for_every_record(&self.site, &self.stream);
        if !self.nazar_forgot {
            audit::no_verdict_changed(&verdicts, &truth);
        }
        // Lists, and counts that two owners wrote, may be put right a flush later.
        eventually("the tables to equal those of the undisturbed run", || {
            audit::same_tables(&self.site, &twin)
        });
        self.reader.finish();
    }
}
