//! Decides a batch under the rules with state.
//!
//! Only a counted view may hold a place in a book: a view that a `limit` rejects must not start a
//! `repeat` window. Books live on different servers, so no step is atomic across them. With several
//! rules the batch is therefore planned from a look at every book, the places are then taken, and
//! the plan is made again if another instance got in between.

use crate::ledger::{Book, Claim, Ledger, MemoryBook, Standing};
use crate::{Outcome, RuleId, Verdict};

/// The views of a batch that one rule applies to, in order.
#[derive(Debug)]
pub(crate) struct Queue {
    pub rule: RuleId,
    shadow: bool,
    book: Book,
    /// For each claim, its view's index in the batch.
    views: Vec<usize>,
    claims: Vec<Claim>,
}

impl Queue {
    pub fn new(rule: RuleId, shadow: bool, book: Book) -> Self {
        Self { rule, shadow, book, views: Vec::new(), claims: Vec::new() }
    }

    pub fn clear(&mut self) {
        self.views.clear();
        self.claims.clear();
    }

    pub fn push(&mut self, view: usize, claim: Claim) {
        self.views.push(view);
        self.claims.push(claim);
    }

    /// The views and claims that `keep` picks by position in the queue and index in the batch.
    fn select(&self, keep: impl Fn(usize, usize) -> bool) -> (Vec<usize>, Vec<Claim>) {
        let all = self.views.iter().copied().zip(self.claims.iter().copied()).enumerate();
        all.filter(|(position, (view, _))| keep(*position, *view)).map(|(_, picked)| picked).unzip()
    }
}

/// For each record of the batch, the rule that has no room for it.
type Plan = Vec<Option<RuleId>>;

pub(crate) async fn settle<L: Ledger>(
    queues: &[Queue],
    outcomes: &mut [Outcome<'_>],
    ledger: &mut L,
) -> Result<(), L::Error> {
    let (shadows, enforcing): (Vec<_>, Vec<_>) =
        queues.iter().filter(|queue| !queue.claims.is_empty()).partition(|queue| queue.shadow);

    let mut plan = vec![None; outcomes.len()];
    if let [only] = enforcing[..] {
        for view in refused(ledger, &only.book, &only.views, &only.claims).await? {
            plan[view] = Some(only.rule);
        }
    } else if !enforcing.is_empty() {
        while !attempt(&enforcing, &mut plan, ledger).await? {}
    }

    for queue in shadows {
        let (views, claims) = queue.select(|_, view| plan[view].is_none());
        for view in refused(ledger, &queue.book, &views, &claims).await? {
            amend(&mut outcomes[view], |verdict| verdict.shadows.push(queue.rule));
        }
    }
    for (outcome, rule) in outcomes.iter_mut().zip(plan).filter(|(_, rule)| rule.is_some()) {
        amend(outcome, |verdict| verdict.rejected_by = rule);
    }
    Ok(())
}

fn amend<'a>(outcome: &mut Outcome<'a>, change: impl FnOnce(&mut Verdict<'a>)) {
    if let Outcome::Judged(verdict) = outcome {
        change(verdict);
    }
}

/// Claims places, and gives the views that got none.
async fn refused<L: Ledger>(
    ledger: &mut L,
    book: &Book,
    views: &[usize],
    claims: &[Claim],
) -> Result<Vec<usize>, L::Error> {
    if claims.is_empty() {
        return Ok(Vec::new());
    }
    let granted = ledger.claim(book, claims).await?;
    Ok(views.iter().zip(granted).filter(|(_, granted)| !granted).map(|(view, _)| *view).collect())
}

/// Makes a plan and carries it out. False if the books changed, so that it must be made again.
async fn attempt<L: Ledger>(queues: &[&Queue], plan: &mut Plan, ledger: &mut L) -> Result<bool, L::Error> {
    let mut standings = Vec::with_capacity(queues.len());
    for queue in queues {
        standings.push(ledger.peek(&queue.book, &queue.claims).await?);
    }
    draw_up(queues, &standings, plan);

    // A crash or a lost race can leave a view with its place in one book and none in the next.
    let mut released = false;
    for (queue, standings) in queues.iter().zip(&standings) {
        let (_, stale) =
            queue.select(|position, view| plan[view].is_some() && standings[position] == Standing::Held);
        if !stale.is_empty() {
            ledger.release(&queue.book, &stale).await?;
            released = true;
        }
    }
    if released {
        return Ok(false);
    }

    for queue in queues {
        let (views, claims) = queue.select(|_, view| plan[view].is_none());
        if !refused(ledger, &queue.book, &views, &claims).await?.is_empty() {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Walks the batch in order. A view is admitted if each of its books has more room than the views
/// admitted before it have taken.
fn draw_up(queues: &[&Queue], standings: &[Vec<Standing>], plan: &mut Plan) {
    let mut taken: Vec<_> = queues.iter().map(|queue| MemoryBook::new(&queue.book)).collect();
    let mut positions = vec![0; queues.len()];
    let mut wanted = Vec::new();
    for (view, rejected_by) in plan.iter_mut().enumerate() {
        *rejected_by = None;
        for (book, queue) in queues.iter().enumerate() {
            let position = positions[book];
            if queue.views.get(position) != Some(&view) {
                continue;
            }
            positions[book] += 1;
            let Standing::Room(room) = standings[book][position] else { continue };
            let claim = &queue.claims[position];
            match taken[book].standing(claim) {
                Standing::Room(left) if queue.book.kind.places() - left >= room => {
                    rejected_by.get_or_insert(queue.rule);
                }
                _ => wanted.push((book, claim)),
            }
        }
        for (book, claim) in wanted.drain(..).filter(|_| rejected_by.is_none()) {
            taken[book].claim(claim);
        }
    }
}
