//! Rules with state, against a plain model: in batches, replayed, cut short and raced.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rules::ledger::{Book, Claim, Ledger, MemoryLedger, Standing};
use rules::{Judge, Outcome};
use serde_json::json;

use crate::{Bench, START, describe, from_offset, parse};

#[derive(Clone, Copy, Debug, PartialEq)]
struct View {
    post: u8,
    user: u8,
    address: u8,
    second: i64,
}

#[derive(Clone, Copy, Debug)]
struct Rule {
    /// For a limit on views from one address. Without it, the rule is a `repeat`.
    max: Option<usize>,
    seconds: i64,
    only_post: Option<u8>,
    shadow: bool,
}

impl Rule {
    fn applies(&self, view: &View) -> bool {
        self.only_post.is_none_or(|post| post == view.post)
    }

    fn rejects(&self, view: &View, held: &[View]) -> bool {
        let start = |view: &View| (START / 1000 + view.second) / self.seconds;
        let is_rival = |other: &&View| match self.max {
            Some(_) => other.address == view.address && start(other) == start(view),
            None => {
                (other.post, other.user) == (view.post, view.user)
                    && (other.second - view.second).abs() < self.seconds
            }
        };
        self.applies(view) && held.iter().filter(is_rival).count() >= self.max.unwrap_or(1)
    }
}

/// The rules as the manual states them, one view at a time.
fn model(rules: &[Rule], views: &[View]) -> Vec<String> {
    let mut held = vec![Vec::new(); rules.len()];
    let judge = |view: &View| {
        if let Some(index) =
            (0..rules.len()).find(|&it| !rules[it].shadow && rules[it].rejects(view, &held[it]))
        {
            return format!("r{index}");
        }
        let mut verdict = "countable".to_owned();
        for (index, rule) in rules.iter().enumerate() {
            if rule.rejects(view, &held[index]) {
                verdict += &format!(" +r{index}");
            } else if rule.applies(view) {
                held[index].push(*view);
            }
        }
        verdict
    };
    views.iter().map(judge).collect()
}

fn rules() -> impl Strategy<Value = Vec<Rule>> {
    let parts = (
        prop::option::of(1..5_usize),
        1..30_i64,
        prop::option::weighted(0.3, 0..2_u8),
        prop::bool::weighted(0.2),
    );
    vec(parts.prop_map(|(max, seconds, only_post, shadow)| Rule { max, seconds, only_post, shadow }), 1..5)
}

fn views() -> impl Strategy<Value = Vec<View>> {
    let parts = (0..2_u8, 0..3_u8, 0..2_u8, 0..60_i64);
    vec(parts.prop_map(|(post, user, address, second)| View { post, user, address, second }), 1..40)
}

fn toml(rules: &[Rule]) -> String {
    let table = |(index, Rule { max, seconds, only_post, shadow }): (usize, &Rule)| {
        let kind = max
            .map_or("kind = 'repeat'".to_owned(), |max| format!("kind = 'limit'\nkey = 'ip'\nmax = {max}"));
        let when =
            only_post.map(|post| format!("when = {{ field = 'post', equals = {post} }}")).unwrap_or_default();
        format!("[[rule]]\nname = 'r{index}'\n{kind}\nwindow = '{seconds}s'\nshadow = {shadow}\n{when}\n")
    };
    rules.iter().enumerate().map(table).collect()
}

fn events(views: &[View]) -> Vec<String> {
    let event = |View { post, user, address, second }: &View| json!({"post_id": post, "user_id": user, "ip": format!("192.0.2.{address}"), "timestamp": START + second * 1000});
    views.iter().map(|view| event(view).to_string()).collect()
}

/// Which rule is named may differ on a replay, when later views have filled an earlier book.
fn without_rule_names(verdicts: Vec<String>) -> Vec<Option<String>> {
    verdicts.into_iter().map(|verdict| verdict.starts_with("countable").then_some(verdict)).collect()
}

fn finish<T>(future: impl Future<Output = T>) -> T {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => output,
        Poll::Pending => panic!("nothing here waits"),
    }
}

/// Runs `before` ahead of each single claim. It may fail, or act as another instance would.
struct Disturbed<'l, F> {
    ledger: &'l mut MemoryLedger,
    before: F,
}

impl<F: FnMut(&mut MemoryLedger) -> Result<(), ()>> Ledger for Disturbed<'_, F> {
    type Error = ();

    async fn peek(&mut self, book: &Book, claims: &[Claim]) -> Result<Vec<Standing>, ()> {
        self.ledger.peek(book, claims).await.map_err(drop)
    }

    async fn claim(&mut self, book: &Book, claims: &[Claim]) -> Result<Vec<bool>, ()> {
        let mut granted = Vec::new();
        for claim in claims {
            (self.before)(self.ledger)?;
            granted.extend(self.ledger.claim(book, &[*claim]).await.map_err(drop)?);
        }
        Ok(granted)
    }

    async fn release(&mut self, book: &Book, claims: &[Claim]) -> Result<(), ()> {
        self.ledger.release(book, claims).await.map_err(drop)
    }
}

fn judge_disturbed(
    bench: &mut Bench,
    events: &[String],
    before: impl FnMut(&mut MemoryLedger) -> Result<(), ()>,
) -> Result<Vec<String>, ()> {
    let mut ledger = Disturbed { ledger: &mut bench.ledger, before };
    let outcomes = finish(bench.judge.judge(&from_offset(0, events, None), usize::MAX, &mut ledger))?;
    Ok(outcomes.iter().map(|outcome| describe(outcome, bench.judge.rules())).collect())
}

fn send_in_batches(bench: &mut Bench, events: &[String], size: usize) -> Vec<String> {
    events.chunks(size).flat_map(|batch| bench.send_bytes(batch)).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn batches_of_any_size_give_the_verdicts_of_one_at_a_time(rules in rules(), views in views(), size in 1..40_usize) {
        prop_assert_eq!(send_in_batches(&mut Bench::new(&toml(&rules)), &events(&views), size), model(&rules, &views));
    }

    #[test]
    fn a_replay_from_any_offset_changes_no_verdict(
        rules in rules(),
        views in views(),
        size in 1..40_usize,
        from: prop::sample::Index,
    ) {
        let (mut bench, events, from) = (Bench::new(&toml(&rules)), events(&views), from.index(views.len()));
        let first = without_rule_names(bench.send_bytes(&events));
        let counted = bench.views.clone();
        bench.offset = from as i64;
        prop_assert_eq!(&without_rule_names(send_in_batches(&mut bench, &events[from..], size)), &first[from..]);
        prop_assert_eq!(bench.views, counted);
    }

    #[test]
    fn a_crash_between_any_two_claims_changes_no_verdict(
        rules in rules(),
        views in views(),
        size in 1..40_usize,
        mut claims_left in 0..30_u32,
    ) {
        let (mut bench, events) = (Bench::new(&toml(&rules)), events(&views));
        let _ = judge_disturbed(&mut bench, &events, |_| claims_left.checked_sub(1).map(|left| claims_left = left).ok_or(()));
        let verdicts = send_in_batches(&mut bench, &events, size);
        prop_assert_eq!(without_rule_names(verdicts), without_rule_names(model(&rules, &views)));
    }

    #[test]
    fn two_instances_in_a_race_never_admit_more_than_the_rules_allow(
        rules in rules(),
        (ours, theirs) in (views(), views()),
        moment in 1..20_u32,
    ) {
        let rules: Vec<_> = rules.into_iter().map(|rule| Rule { shadow: false, ..rule }).collect();
        let (mut bench, mut rival) = (Bench::new(&toml(&rules)), Bench::new(&toml(&rules)));
        let (mut claims, mut their_verdicts) = (0, Vec::new());
        let our_verdicts = judge_disturbed(&mut bench, &events(&ours), |ledger| {
            claims += 1;
            if claims == moment {
                rival.offset = 1000;
                std::mem::swap(ledger, &mut rival.ledger);
                their_verdicts = rival.send_bytes(&events(&theirs));
                std::mem::swap(ledger, &mut rival.ledger);
            }
            Ok(())
        });
        let judged = ours.iter().zip(our_verdicts.unwrap()).chain(theirs.iter().zip(their_verdicts));
        let counted: Vec<_> = judged.filter(|(_, verdict)| verdict == "countable").map(|(view, _)| *view).collect();
        prop_assert_eq!(model(&rules, &counted), vec!["countable"; counted.len()]);
    }

    #[test]
    fn under_a_repeat_rule_counted_views_never_share_a_slice(views in views(), seconds in 1..30_i64) {
        let mut bench = Bench::new(&toml(&[Rule { max: None, seconds, only_post: None, shadow: false }]));
        let counted = bench.send_bytes(&events(&views)).iter().filter(|verdict| *verdict == "countable").count();
        prop_assert_eq!(bench.views.len(), counted);
    }
}

const REPEAT_THEN_LIMIT: &str =
    "rule = [{ kind = 'repeat' }, { kind = 'limit', key = 'ip', max = 1, window = '1h' }]";

#[test]
fn a_view_that_loses_the_race_for_a_limit_gives_its_repeat_window_back() {
    let view = |user, address| events(&[View { post: 0, user, address, second: 0 }]);
    let (mut bench, mut rival) =
        (Bench::new(REPEAT_THEN_LIMIT), Judge::new(parse(REPEAT_THEN_LIMIT), [7; 16]));
    let verdicts = judge_disturbed(&mut bench, &view(1, 1), |ledger| {
        rival.judge_in_memory(&from_offset(1000, &view(2, 1), None), ledger);
        Ok(())
    });
    assert_eq!(verdicts.unwrap(), ["limit"]);
    bench.offset = 1;
    assert_eq!(bench.send_bytes(&view(1, 2)), ["countable"]);
}

#[test]
fn one_record_twice_in_a_batch_takes_one_place() {
    let mut bench = Bench::new(REPEAT_THEN_LIMIT);
    let events = events(&[View { post: 0, user: 0, address: 0, second: 0 }]);
    let outcomes = bench.judge.judge_in_memory(&from_offset(0, &events, None).repeat(2), &mut bench.ledger);
    assert!(outcomes.iter().all(|outcome| describe(outcome, bench.judge.rules()) == "countable"));
}

#[test]
fn an_event_too_large_once_flagged_uses_up_no_window() {
    let mut bench = Bench::new("");
    let events =
        [900, 0].map(|pad| json!({"post_id": "p", "user_id": "u", "pad": "x".repeat(pad)}).to_string());
    assert!(events[0].len() < 1000);
    let Ok(outcomes) = finish(bench.judge.judge(&from_offset(0, &events, None), 1000, &mut bench.ledger));
    assert!(matches!(&outcomes[0], Outcome::Invalid(invalid) if invalid.reason() == "too-large"));
    assert_eq!(describe(&outcomes[1], bench.judge.rules()), "countable");
}
