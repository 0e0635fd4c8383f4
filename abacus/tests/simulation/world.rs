//! Kafka, the stores, the visitors and the operators, and the faults that befall them.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Waker};

use abacus::engine::Action;
use abacus::memory::{MemoryCache, MemoryStore};
use abacus::stores::{Change, Store};
use common::kafka::partition_of;
use event::flagged::{Command, Countable};
use sketch::{Register, Sketch};

use crate::oracle::{FIRST_HOUR, HOUR, Oracle, POSTS};
use crate::{now, process};

const PROCESSES: usize = 3;
const STORMY_STEPS: usize = 1500;
const MOST_CALM_STEPS: usize = 100_000;

#[derive(Clone, Copy)]
pub struct Scenario {
    pub adjusts: bool,
    pub removes: bool,
    pub adds_partitions: bool,
}

#[derive(Default)]
pub struct World {
    random: RefCell<fastrand::Rng>,
    /// One call in this many fails; none at zero.
    failure_odds: Cell<usize>,
    clock: Cell<i64>,
    partitions: RefCell<Vec<Partition>>,
    pub cache: RefCell<MemoryCache>,
    snapshot: RefCell<MemoryCache>,
    pub store: MemoryStore,
    pub posts_read: Cell<usize>,
    /// Those that timed out, and are yet to land.
    pub late_writes: RefCell<Vec<(String, Vec<Change>)>>,
}

#[derive(Default)]
struct Partition {
    records: Vec<Action<'static>>,
    committed: usize,
    owner: usize,
    /// Counts its assignments. Kafka refuses a commit from an earlier one.
    turn: u64,
}

type Process = Pin<Box<dyn Future<Output = ()>>>;

impl World {
    pub fn run(seed: u64, scenario: Scenario) {
        let world = Rc::new(World { random: fastrand::Rng::with_seed(seed).into(), ..World::default() });
        world.partitions.borrow_mut().resize_with(2, Partition::default);
        world.failure_odds.set([0, 15, 60][world.below(3)]);
        world.clock.set(i64::from(FIRST_HOUR + 3) * HOUR);
        let start = |me| -> Process { Box::pin(process::run(world.clone(), me)) };
        let step = |processes: &mut [Process], me: usize| {
            if processes[me].as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready() {
                processes[me] = start(me);
                world.move_partitions(|_, owner| (owner == me).then_some(me));
            }
        };
        let mut processes: Vec<_> = (0..PROCESSES).map(start).collect();
        let (mut oracle, mut frozen) = (Oracle::default(), None);

        for _ in 0..STORMY_STEPS {
            let me = world.below(PROCESSES);
            match world.below(400) {
                0 => {
                    processes[me] = start(me);
                    world.move_partitions(|_, owner| (owner == me).then(|| world.below(PROCESSES)));
                }
                1..=2 => {
                    frozen = frozen.is_none().then_some(me);
                    world.move_partitions(|_, owner| (Some(owner) == frozen).then_some((me + 1) % PROCESSES));
                }
                3..=4 => {
                    let moved = world.below(world.partitions());
                    world.move_partitions(|partition, _| (partition == moved).then_some(me));
                }
                5 if scenario.adds_partitions => {
                    world.partitions.borrow_mut().push(Partition { owner: me, ..Partition::default() });
                }
                6..=17 => world.harm_redis(),
                18..=20 => world.land_late_write(),
                21..=23 if scenario.adjusts => world.order(&mut oracle, false),
                24..=25 if scenario.removes => world.order(&mut oracle, true),
                26..=45 => world.view(&mut oracle),
                _ if Some(me) != frozen => (0..3).for_each(|_| step(&mut processes, me)),
                _ => {}
            }
            if world.below(8) == 0 {
                oracle.watch(&world.store);
            }
        }

        world.failure_odds.set(0);
        let is_done = || world.partitions.borrow().iter().all(|it| it.committed == it.records.len());
        let recovered = (0..MOST_CALM_STEPS).any(|_| {
            step(&mut processes, world.below(PROCESSES));
            is_done()
        });
        assert!(recovered, "the processes did not catch up");
        oracle.check(&world.store);

        // Former owners and late writes may still do their worst.
        for _ in 0..300 {
            step(&mut processes, world.below(PROCESSES));
            world.land_late_write();
        }
        oracle.check(&world.store);
    }

    pub fn below(&self, limit: usize) -> usize {
        self.random.borrow_mut().usize(..limit)
    }

    pub fn fails(&self) -> bool {
        self.failure_odds.get() > 0 && self.below(self.failure_odds.get()) == 0
    }

    pub fn partitions(&self) -> usize {
        self.partitions.borrow().len()
    }

    /// Each partition's turn and committed offset.
    pub fn assigned_to(&self, me: usize) -> BTreeMap<usize, (u64, usize)> {
        let partitions = self.partitions.borrow();
        let mine = partitions.iter().enumerate().filter(|(_, partition)| partition.owner == me);
        mine.map(|(index, partition)| (index, (partition.turn, partition.committed))).collect()
    }

    pub fn fetch(&self, partition: usize, offset: usize, most: usize) -> Vec<Action<'static>> {
        self.partitions.borrow()[partition].records.iter().skip(offset).take(most).cloned().collect()
    }

    pub fn commit(&self, partition: usize, turn: u64, offset: usize) {
        let partition = &mut self.partitions.borrow_mut()[partition];
        if partition.turn == turn {
            partition.committed = offset;
        }
    }

    pub fn publish(&self, action: Action<'static>) {
        let home = partition_of(action.post().as_bytes(), self.partitions());
        self.partitions.borrow_mut()[home as usize].records.push(action);
    }

    fn move_partitions(&self, new_owner: impl Fn(usize, usize) -> Option<usize>) {
        for (index, partition) in self.partitions.borrow_mut().iter_mut().enumerate() {
            if let Some(owner) = new_owner(index, partition.owner) {
                (partition.owner, partition.turn) = (owner, partition.turn + 1);
            }
        }
    }

    /// Often within one second, which is as fine as generations go by the clock.
    fn tick(&self) -> i64 {
        self.clock.set(self.clock.get() + [1, 1, 1, 2000][self.below(4)]);
        self.clock.get()
    }

    fn view(&self, oracle: &mut Oracle) {
        let view = match oracle.views.len() {
            // Nazar has replayed it.
            known @ 1.. if self.below(6) == 0 => oracle.views[self.below(known)].clone(),
            _ => Countable {
                post: POSTS[self.below(POSTS.len())].into(),
                viewer: self.below(40) as u64,
                time: i64::from(FIRST_HOUR) * HOUR + self.below(3 * HOUR as usize) as i64,
                window: Some(HOUR / 2),
                received: self.tick(),
                community: ["", "cats", "cats", "dogs"]
                    .get(self.below(4))
                    .filter(|it| !it.is_empty())
                    .map(|&it| it.into()),
            },
        };
        oracle.views.push(view.clone());
        self.publish(Action::View { view, live: self.below(2) == 0 });
    }

    fn order(&self, oracle: &mut Oracle, removes: bool) {
        let (post, issued) = (POSTS[self.below(POSTS.len())], self.tick() * 1000);
        let [views, viewers] = [0; 2].map(|_| self.below(1000) as i64 - 300);
        let command =
            if removes { Command::Remove { issued } } else { Command::Adjust { issued, views, viewers } };
        oracle.commands.push((post, command.clone()));
        self.publish(Action::Command { post: post.into(), command: command.into() });
    }

    fn harm_redis(&self) {
        let (mut cache, mut snapshot) = (self.cache.borrow_mut(), self.snapshot.borrow_mut());
        let image = cache.images.entry(POSTS[self.below(POSTS.len())].into()).or_default();
        match self.below(7) {
            0 => image.sketches[self.below(2)].clear(),
            1 => image.rest.clear(),
            2 => image.sketches[self.below(2)] = b"junk".into(),
            3 => {
                image.sketches[self.below(2)] =
                    (0..50).map(|it| Register::of(&[it])).collect::<Sketch>().to_bytes()
            }
            4 => *cache = MemoryCache::default(),
            5 => *cache = snapshot.clone(),
            _ => *snapshot = cache.clone(),
        }
    }

    fn land_late_write(&self) {
        let mut writes = self.late_writes.borrow_mut();
        if !writes.is_empty() {
            let which = self.below(writes.len());
            let (post, changes) = writes.swap_remove(which);
            now(self.store.write(&[(&post, changes)]));
        }
    }
}
