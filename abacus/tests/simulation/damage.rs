//! Stored rows that something else has overwritten, and work too large for one write or for memory.

use std::ops::Range;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use abacus::engine::{Action, Engine, Item};
use abacus::stores::{Change, Published, Row, Store};
use abacus::{Place, Stamp};
use event::flagged::{Command, Countable};

use crate::faulty::Faulty;
use crate::now;
use crate::oracle::{FIRST_HOUR, HOUR};
use crate::process::{metrics, setup};
use crate::world::World;

const ISSUED: i64 = FIRST_HOUR as i64 * HOUR * 1000;

struct Site {
    world: Rc<World>,
    engine: Engine<Faulty, Faulty>,
}

impl Site {
    fn new() -> Self {
        let world = Rc::new(World::default());
        Site {
            engine: Engine::new(Faulty(world.clone()), Faulty(world.clone()), setup(1, 1, 0), metrics()),
            world,
        }
    }

    fn flush(&mut self, actions: impl IntoIterator<Item = Action<'static>>) -> Published {
        let items: Vec<_> =
            actions.into_iter().map(|action| Item { place: Place::default(), action }).collect();
        let mut work = std::pin::pin!(async {
            self.engine.distrust();
            self.engine.apply(&items).await.unwrap();
            self.engine.begin_flush();
            while !self.engine.flush_some().await.unwrap() {}
        });
        while work.as_mut().poll(&mut Context::from_waker(Waker::noop())) == Poll::Pending {}
        now(self.world.store.published("a"))
    }

    fn overwrite(&self, period: i32, harm: impl Fn(&mut Row)) {
        for mut row in now(self.world.store.rows(&[("a", vec![period])])).remove(0) {
            harm(&mut row);
            row.stamp = Stamp(row.stamp.0 + 1_000_000).max(Stamp(ISSUED));
            now(self.world.store.write(&[("a", vec![Change::Put(row)])]));
        }
    }
}

fn view(viewer: u64, hour: i32) -> Action<'static> {
    let (time, received) = (i64::from(hour) * HOUR, ISSUED / 1000 + HOUR);
    let view = Countable { post: "a".into(), viewer, time, window: None, received, community: None };
    Action::View { view, live: true }
}

fn views(viewers: Range<u64>) -> impl Iterator<Item = Action<'static>> {
    viewers.map(|viewer| view(viewer, FIRST_HOUR))
}

fn order(command: Command) -> Action<'static> {
    Action::Command { post: "a".into(), command: command.into() }
}

#[test]
fn counting_goes_on_from_the_last_number_whichever_part_is_damaged() {
    let harms: [fn(&mut Row); 4] = [
        |row| row.sketches[0] = b"junk".into(),
        |row| row.sketches[1].push(0),
        |row| row.notes.clear(),
        |row| (row.sketches, row.notes) = ([b"x".into(), b"y".into()], b"z".into()),
    ];
    let adjust = || order(Command::Adjust { issued: ISSUED + 5_000_000, views: 100, viewers: -4 });
    for harm in harms {
        for (orders, [views_offset, viewers_offset]) in [
            (vec![], [0, 0]),
            (vec![adjust()], [100, -4]),
            (vec![order(Command::Remove { issued: ISSUED })], [0, 0]),
            (vec![order(Command::Remove { issued: ISSUED }), adjust()], [100, -4]),
        ] {
            let mut site = Site::new();
            site.flush(orders.into_iter().chain(views(0..10)));
            site.overwrite(-1, harm);
            site.overwrite(FIRST_HOUR, harm);
            for total in [15, 20] {
                let Published { counts, hours, .. } = site.flush(views(total - 5..total));
                let expected =
                    [views_offset, viewers_offset, 0].map(|offset| total.saturating_add_signed(offset));
                assert_eq!([counts.views, counts.viewers, hours[&FIRST_HOUR]], expected);
            }
        }
    }
}

#[test]
fn a_live_post_that_memory_cannot_hold_is_read_from_cassandra_only_once() {
    let mut site = Site::new();
    site.flush(views(0..10));
    site.world.posts_read.set(0);
    assert_eq!(site.flush(views(10..20)).counts.views, 20);
    assert_eq!(site.world.posts_read.get(), 1);
}

#[test]
fn a_backlog_of_many_hours_is_written_whole() {
    let mut site = Site::new();
    for viewer in [1, 2] {
        let published = site.flush((0..500).map(|hour| view(viewer, FIRST_HOUR - hour)));
        assert_eq!(published.hours.into_values().collect::<Vec<_>>(), [viewer; 500]);
        assert_eq!(published.counts.viewers, viewer);
    }
}
