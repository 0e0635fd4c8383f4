//! Counts views in memory, with the service's own elements and sketches, for `viewctl count`.

use compact_str::CompactString;
use event::flagged::Countable;
use hashbrown::HashMap;
use sketch::Sketch;

use crate::{Counts, HashKey};

/// Its hash key is fixed, so one input always gives the same counts.
#[derive(Default)]
pub struct Counter {
    posts: HashMap<CompactString, [Sketch; 2]>,
}

impl Counter {
    pub fn add(&mut self, views: &[Countable<'_>]) {
        // Hashing first leaves a loop so short that the processor waits for several sketches at once.
        let registers: Vec<_> = views.iter().map(|view| HashKey::default().registers(view)).collect();
        for (view, registers) in views.iter().zip(registers) {
            let sketches = self.posts.entry(view.post.as_ref().into()).or_default();
            for (sketch, register) in sketches.iter_mut().zip(registers) {
                sketch.add(register);
            }
        }
    }

    /// In no order.
    pub fn counts(&self) -> impl Iterator<Item = (&str, Counts)> {
        let counts = |sketches: &[Sketch; 2]| Counts::new(sketches.each_ref().map(Sketch::estimate), [0, 0]);
        self.posts.iter().map(move |(post, sketches)| (&**post, counts(sketches)))
    }
}
