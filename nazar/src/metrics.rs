//! Nazar's own metrics. Rule names are the operator's, so they are fit for labels.

use common::metrics::{Counters, counters, register};
use event::Invalid;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use rules::{Outcome, Rules};

type ByRule<const LABELS: usize> = Family<[(&'static str, String); LABELS], Counter>;

pub(crate) struct Metrics {
    events: ByRule<2>,
    shadows: ByRule<1>,
    dead_letters: Counters,
    pub reloads: Reloads,
}

#[derive(Clone)]
pub(crate) struct Reloads {
    results: Counters,
    broken: Gauge,
}

/// The counters of one set of rules, looked up once.
pub(crate) struct Tally {
    countable: Counter,
    skipped: Counter,
    dead: Counter,
    dead_letters: Counters,
    /// By `RuleId`: what the rule rejected or, as a shadow rule, would have.
    rules: Vec<Counter>,
}

impl Metrics {
    pub fn new(registry: &mut Registry) -> Self {
        let (reasons, results) = (counters("reason", Invalid::REASONS), counters("result", ["ok", "failed"]));
        let shadows = "Views that a shadow rule would have rejected";
        let broken = "1 while the rules file has a mistake and older rules apply";
        Metrics {
            events: register(registry, "events", "Events judged", ByRule::default()),
            shadows: register(registry, "shadow_rejections", shadows, ByRule::default()),
            dead_letters: register(registry, "dead_letters", "Records that could not be judged", reasons),
            reloads: Reloads {
                results: register(registry, "rules_reloads", "Changes of the rules file", results),
                broken: register(registry, "rules_broken", broken, Gauge::default()),
            },
        }
    }

    /// Every rule's series exists from here on, at zero if it is new.
    pub fn tally(&self, rules: &Rules) -> Tally {
        let events = |verdict: &str, rule: &str| {
            self.events.get_or_create_owned(&[("verdict", verdict.into()), ("rule", rule.into())])
        };
        let of_rule = |(name, is_shadow): (&str, bool)| match is_shadow {
            true => self.shadows.get_or_create_owned(&[("rule", name.into())]),
            false => events("rejected", name),
        };
        Tally {
            countable: events("countable", ""),
            skipped: events("skipped", ""),
            dead: events("dead", ""),
            dead_letters: self.dead_letters.clone(),
            rules: rules.names().map(of_rule).collect(),
        }
    }
}

impl Reloads {
    pub fn add(&self, succeeded: bool) {
        self.broken.set((!succeeded).into());
        self.results.get_or_create(&[("result", if succeeded { "ok" } else { "failed" })]).inc();
    }
}

impl Tally {
    pub fn add(&self, outcome: &Outcome<'_>) {
        let counter = match outcome {
            Outcome::Skipped => &self.skipped,
            Outcome::Invalid(why) => {
                self.dead_letters.get_or_create(&[("reason", why.reason())]).inc();
                &self.dead
            }
            Outcome::Judged(verdict) => {
                for rule in verdict.shadows() {
                    self.rules[rule.0].inc();
                }
                verdict.rejected_by().map_or(&self.countable, |rule| &self.rules[rule.0])
            }
        };
        counter.inc();
    }
}
