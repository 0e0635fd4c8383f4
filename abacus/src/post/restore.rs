//! Makes a post from its rows in Cassandra, damaged ones too.

use common::Fault;

use super::Post;
use crate::correction::Correction;
use crate::row::Row;
use crate::stores::Published;
use crate::tally::{Standing, VIEWERS, VIEWS};
use crate::{Hour, Scope};

/// A row that could be read in part at best.
pub struct Damage {
    pub row: Row,
    notes_lost: bool,
}

impl Post {
    /// The union of `rows`, which are all that there are for the post's life and for `scopes`. A post with damage
    /// has to [recover](Post::recover).
    pub fn from_rows(rows: Vec<Row>, scopes: &[Scope]) -> Result<(Post, Vec<Damage>), Fault> {
        let is_wanted = |row: &Row| row.scope.is_life() || row.scope.is_day() || scopes.contains(&row.scope);
        let rows = rows.into_iter().filter(is_wanted).map(|row| Ok((row.contents()?, row)));
        let mut rows = rows.collect::<Result<Vec<_>, Fault>>()?;
        // Rows from before a removal stay hidden only until Cassandra has dropped its tombstones.
        let era = rows.iter().map(|(_, row)| row.stamp.generation()).max();
        rows.retain(|(_, row)| Some(row.stamp.generation()) == era);

        let notes = rows.iter().filter_map(|(contents, _)| contents.notes.as_ref());
        let mut post = Post {
            correction: Correction::join(notes.clone().filter_map(|notes| notes.correction.as_ref())),
            latest: notes.filter_map(|notes| notes.latest).max(),
            ..Post::default()
        };
        let mut damage = Vec::new();
        for (contents, row) in rows {
            let (is_damaged, tally) = (contents.is_damaged(), post.tally(&row.scope));
            for (part, sketch) in contents.sketches.into_iter().enumerate() {
                match sketch {
                    Some(sketch) if tally.sketches[part].is_empty() => tally.sketches[part] = sketch,
                    Some(sketch) => tally.sketches[part].merge(&sketch, |_| {}),
                    None => {}
                }
                let carried = contents.notes.as_ref().map_or(0, |notes| notes.carried[part]);
                tally.carried[part] = tally.carried[part].max(carried);
            }
            // No writer of several rows may have published their union.
            let is_alone = tally.sources.is_empty() && !is_damaged;
            tally.standing = if is_alone { Standing::Unconfirmed } else { Standing::Changed };
            tally.sources.push((row.writer, row.stamp));
            if is_damaged {
                damage.push(Damage { row, notes_lost: contents.notes.is_none() });
            }
        }
        if damage.iter().any(|damage| damage.notes_lost) {
            post.latest = Some(Hour::MAX);
        }
        for scope in scopes {
            if !post.knows(scope) {
                post.tally(scope);
            }
        }
        Ok((post, damage))
    }

    /// Counts on from the numbers that were last published.
    pub fn recover(&mut self, damage: &Damage, published: &Published) {
        let scope = &damage.row.scope;
        if !scope.is_life() {
            let views = published.hours.range(scope.period..=scope.last_hour()).map(|(_, views)| views).sum();
            return self.tally(scope).carry(VIEWS, views);
        }
        let counts = [published.counts.views, published.counts.viewers];
        let era = damage.row.stamp.generation();
        if damage.notes_lost && published.generation.max(era) > self.correction.generation() {
            let was_adjusted = published.generation > era;
            let difference = |part: usize| counts[part].wrapping_sub(self.life.estimate(part)) as i64;
            let offsets = [VIEWS, VIEWERS].map(|part| if was_adjusted { difference(part) } else { 0 });
            self.correction = Correction::inferred(era, published.generation, offsets);
        }
        for (part, offset) in self.correction.offsets().into_iter().enumerate() {
            self.life.carry(part, counts[part].saturating_add_signed(offset.saturating_neg()));
        }
    }
}
