//! Applies the rules to batches of records.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use event::{Event, Invalid, Record, flagged};
use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_64;

use crate::kinds::{Kind, KnownAgents};
use crate::ledger::{Claim, Ledger, MemoryLedger};
use crate::settle::{Queue, settle};
use crate::{Outcome, RuleId, Rules, Verdict};

/// Where a record first stood in the raw topic. It is how a replayed record knows its own traces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    pub partition: i32,
    pub offset: i64,
}

impl Origin {
    fn digest(self) -> u64 {
        xxh3_64(&(i128::from(self.partition) << 64 | i128::from(self.offset as u64)).to_le_bytes())
    }
}

/// The rules, with the working memory to apply them.
#[derive(Debug)]
pub struct Judge {
    rules: Rules,
    salt: [u8; 16],
    agents: KnownAgents,
    /// One for each rule with state, in the file's order.
    queues: Vec<Queue>,
    /// The most that the names of rules can add to a flagged event.
    name_bytes: usize,
}

impl Judge {
    /// `salt` keys the hashes that go into the ledger, so judges that share a ledger must share it.
    pub fn new(rules: Rules, salt: [u8; 16]) -> Self {
        let queues = rules.rules.iter().enumerate().filter_map(|(id, rule)| match &rule.kind {
            Kind::Stateful(kind) => Some(Queue::new(RuleId(id), rule.shadow, kind.book.clone())),
            Kind::Stateless(_) => None,
        });
        let name_bytes = rules.names().map(|(name, _)| name.len() + r#""","#.len()).sum();
        Self { queues: queues.collect(), agents: KnownAgents::new(xxh3_64(&salt)), rules, salt, name_bytes }
    }

    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    /// Gives one outcome for each record, as if they were judged one at a time. After an error,
    /// judge the same records again: a record keeps whatever place it had taken.
    ///
    /// An event that could pass `max_flagged` bytes once flagged, key included, is invalid and
    /// takes no place in the ledger.
    pub async fn judge<'a, L: Ledger>(
        &mut self,
        records: &[(Origin, Record<'a>)],
        max_flagged: usize,
        ledger: &mut L,
    ) -> Result<Vec<Outcome<'a>>, L::Error> {
        self.queues.iter_mut().for_each(Queue::clear);
        let mut outcomes = Vec::with_capacity(records.len());
        for (index, (origin, record)) in records.iter().enumerate() {
            outcomes.push(self.screen(index, *origin, record, max_flagged).unwrap_or_else(Outcome::Invalid));
        }
        settle(&self.queues, &mut outcomes, ledger).await?;
        Ok(outcomes)
    }

    /// [`Judge::judge`] for callers with no runtime and no limit on size.
    pub fn judge_in_memory<'a>(
        &mut self,
        records: &[(Origin, Record<'a>)],
        ledger: &mut MemoryLedger,
    ) -> Vec<Outcome<'a>> {
        match pin!(self.judge(records, usize::MAX, ledger)).poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(Ok(outcomes)) => outcomes,
            Poll::Pending => unreachable!("a ledger in memory never waits"),
        }
    }

    /// Appends the flagged event.
    pub fn write_flagged(&self, verdict: &Verdict<'_>, out: &mut Vec<u8>) {
        let shadows = verdict.shadows.iter().map(|rule| self.rules.name(*rule));
        if let Some(view) = verdict.countable() {
            flagged::write_countable(verdict.object, &view, shadows, out);
        } else if let Some(rule) = verdict.rejected_by {
            flagged::write_rejected(verdict.object, self.rules.name(rule), shadows, out);
        }
    }

    /// Reads a record and applies the rules without state. A view that passes joins the queues of
    /// the others.
    #[inline]
    fn screen<'a>(
        &mut self,
        index: usize,
        origin: Origin,
        record: &Record<'a>,
        max_flagged: usize,
    ) -> Result<Outcome<'a>, Invalid> {
        let Rules { mapping, views, rules, .. } = &self.rules;
        if record.is_blank() {
            return Ok(Outcome::Skipped);
        }
        let event = match Event::read(mapping, record) {
            Ok(event) if views.covers(&event) => event,
            // On a shared topic, what a header marks as another type of event need not be JSON.
            Err(invalid) if !views.rules_out(&Event::envelope(mapping, record)) => return Err(invalid),
            _ => return Ok(Outcome::Skipped),
        };
        let (object, view) = (event.object(), event.view()?);
        let bytes = flagged::most_bytes(object, &view) + self.name_bytes;
        if bytes > max_flagged {
            return Err(Invalid::TooLargeFlagged { bytes, limit: max_flagged });
        }

        let mut verdict = Verdict { object, view, window: None, rejected_by: None, shadows: SmallVec::new() };
        for (id, rule) in rules.iter().enumerate() {
            let Kind::Stateless(kind) = &rule.kind else { continue };
            if rule.scope.covers(&event) && kind.rejects(&event, &verdict.view, &mut self.agents) {
                if !rule.shadow {
                    verdict.rejected_by = Some(RuleId(id));
                    return Ok(Outcome::Judged(verdict));
                }
                verdict.shadows.push(RuleId(id));
            }
        }

        for queue in &mut self.queues {
            let rule = &rules[queue.rule.0];
            if let Kind::Stateful(kind) = &rule.kind
                && rule.scope.covers(&event)
                && let Some(key) = kind.key(&event, &verdict.view, &self.salt)
            {
                queue.push(index, Claim { key, time: verdict.view.time, record: origin.digest() });
                verdict.window = verdict.window.max(rule.repeat_window());
            }
        }
        Ok(Outcome::Judged(verdict))
    }
}
