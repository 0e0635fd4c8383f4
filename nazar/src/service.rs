//! What Nazar does with a batch, and what makes that durable.

use std::time::Duration;

use common::consumer::{Batch, Handler, Plan, Service};
use common::kafka::{self, Probe, Publisher};
use common::redis::Redis;
use common::settings::Settings;
use common::{Fault, Throttle};
use event::{Invalid, Record};
use prometheus_client::registry::Registry;
use rules::{Judge, Origin, Outcome, Rules};

use crate::dead::Letter;
use crate::ledger::RedisLedger;
use crate::metrics::{Metrics, Tally};
use crate::rules_file::{self, Watched};

/// Places in [`Plan::topics`]. Resent letters come through the dead topic, since others may read the raw one.
const RAW: usize = 0;
const DEAD: usize = 1;

/// The most work that a crash makes Nazar do again.
const COMMIT_INTERVAL: Duration = Duration::from_secs(1);

pub struct Nazar {
    settings: Settings,
    rules: Rules,
    file: Option<Watched>,
    metrics: Metrics,
}

impl Service for Nazar {
    const NAME: &'static str = "nazar";
    type Handler<'a> = Flagger<'a>;

    fn new(settings: &Settings, registry: &mut Registry) -> anyhow::Result<(Self, Plan)> {
        let metrics = Metrics::new(registry);
        let watch = |path| rules_file::watch(path, metrics.reloads.clone());
        let (rules, file) = settings.nazar.rules.as_deref().map(watch).transpose()?.unzip();
        let plan = Plan {
            listen: settings.nazar.listen,
            group: settings.nazar.group.clone(),
            topics: vec![settings.kafka.raw_topic.clone(), settings.kafka.dead_topic.clone()],
            start: settings.nazar.start,
            flush_interval: COMMIT_INTERVAL,
        };
        Ok((Nazar { settings: settings.clone(), rules: rules.unwrap_or_default(), file, metrics }, plan))
    }

    async fn start(&mut self, probe: Probe) -> Result<Flagger<'_>, Fault> {
        let kafka = &self.settings.kafka;
        let salt = salt(&probe.cluster_id()?, &kafka.raw_topic);
        let redis = Redis::connect(self.settings.nazar_redis()).await?;
        Ok(Flagger {
            ledger: RedisLedger::new(redis, self.settings.nazar.cached_views as usize),
            flagged: Publisher::connect(kafka, &probe, &kafka.flagged_topic).await?,
            dead: Publisher::connect(kafka, &probe, &kafka.dead_topic).await?,
            judge: Judge::new(self.rules.clone(), salt),
            tally: self.metrics.tally(&self.rules),
            salt,
            flushing: false,
            dead_log: Throttle::default(),
            nazar: self,
        })
    }
}

/// The same for every instance with no setting to keep in step, and unknown to whoever sends events or reads Redis.
fn salt(cluster_id: &str, raw_topic: &str) -> [u8; 16] {
    xxhash_rust::xxh3::xxh3_128(format!("{cluster_id} {raw_topic}").as_bytes()).to_le_bytes()
}

/// Nazar, connected.
pub struct Flagger<'a> {
    nazar: &'a mut Nazar,
    salt: [u8; 16],
    judge: Judge,
    tally: Tally,
    ledger: RedisLedger,
    flagged: Publisher,
    dead: Publisher,
    flushing: bool,
    dead_log: Throttle,
}

impl Handler for Flagger<'_> {
    /// A flush ends when nothing is in flight, which under a backlog takes a pause in reading.
    fn has_room(&self) -> bool {
        !self.flushing
    }

    async fn apply(&mut self, batch: &Batch) -> Result<(), Fault> {
        self.adopt_new_rules();
        // Whatever can fail and pass comes before the first push, so a second try publishes nothing twice.
        self.flagged.make_room()?;
        self.dead.make_room()?;

        let of_topic = |wanted| batch.records().filter(move |(topic, _)| *topic == wanted).map(|(_, it)| it);
        let raw: Vec<_> = of_topic(RAW).collect();
        let letters = of_topic(DEAD).filter_map(|it| Letter::read(it.key(), it.value(), it.headers()));
        let resent: Vec<_> = letters.filter(|letter| letter.resend).collect();
        let mut headers = Vec::new();
        if self.judge.rules().reads_headers() {
            headers.extend(raw.iter().map(|record| record.headers()));
        }
        let headers = headers.iter().map(Vec::as_slice).chain(std::iter::repeat(&[][..]));
        let records = raw.iter().zip(headers).map(|(record, headers)| original(record, headers));
        let records: Vec<_> = records.chain(resent.iter().map(Letter::original)).collect();

        let outcomes = self.judge.judge(&records, self.flagged.max_record_bytes(), &mut self.ledger).await?;
        // Apart, since a counter waits for whatever was written before it to reach the cache.
        outcomes.iter().for_each(|outcome| self.tally.add(outcome));
        for (index, outcome) in outcomes.iter().enumerate() {
            match outcome {
                Outcome::Judged(verdict) => {
                    self.flagged
                        .push(verdict.post().as_bytes(), |out| self.judge.write_flagged(verdict, out));
                }
                Outcome::Invalid(why) => match raw.get(index) {
                    Some(record) => {
                        let (headers, topic) =
                            (record.headers(), self.nazar.settings.kafka.raw_topic.clone());
                        self.put_aside(&Letter::new(&topic, original(record, &headers)), why);
                    }
                    None => self.put_aside(&resent[index - raw.len()], why),
                },
                Outcome::Skipped => {}
            }
        }
        self.flagged.send()?;
        if !batch.is_full() {
            self.flagged.hurry();
        }
        self.dead.send()
    }

    fn begin_flush(&mut self) {
        self.flushing = true;
    }

    async fn flush_some(&mut self) -> Result<bool, Fault> {
        self.flushing = !(self.flagged.settle()? && self.dead.settle()?);
        Ok(!self.flushing)
    }
}

impl Flagger<'_> {
    /// The rules' memory is in Redis, so a new judge forgets nothing.
    fn adopt_new_rules(&mut self) {
        if let Some(rules) = self.nazar.file.as_ref().and_then(Watched::take_new) {
            self.tally = self.nazar.metrics.tally(&rules);
            self.judge = Judge::new(rules.clone(), self.salt);
            self.nazar.rules = rules;
            self.ledger.drop_cache();
        }
    }

    fn put_aside(&mut self, letter: &Letter<'_>, why: &Invalid) {
        if self.dead_log.allows() {
            let Origin { partition, offset } = letter.origin;
            tracing::warn!(partition, offset, "a dead letter, as `viewctl dead list` shows: {why}");
        }
        self.dead.push_headed(letter.failed(why, self.dead.max_record_bytes()));
    }
}

fn original<'a>(record: &'a kafka::Record, headers: &'a [(&'a str, &'a [u8])]) -> (Origin, Record<'a>) {
    let origin = Origin { partition: record.partition(), offset: record.offset() };
    (origin, Record { value: record.value(), key: record.key(), headers, timestamp: record.timestamp() })
}
