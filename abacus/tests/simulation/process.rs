//! An Abacus process: what the consumer loop and the service do around the engine.

use std::collections::BTreeMap;
use std::rc::Rc;

use abacus::engine::{Action, Engine, Item, Setup};
use abacus::{Detail, HashKey, Metrics, Place};

use crate::faulty::{Faulty, pause};
use crate::world::World;

pub const KEY: HashKey = HashKey([7; 16]);

pub fn setup(writer: i64, partitions: usize, spare_bytes: usize) -> Setup {
    Setup {
        key: KEY,
        detail: Detail { history: true, top: true },
        writer,
        partitions,
        most_bytes: 1 << 20,
        spare_bytes,
    }
}

pub fn metrics() -> Metrics {
    Metrics::new(&mut Default::default())
}

/// By partition: which assignment of it this is, and the next offset to read.
type Positions = BTreeMap<usize, (u64, usize)>;

/// Returns to start over.
pub async fn run(world: Rc<World>, me: usize) {
    let setup = setup(world.below(1 << 60) as i64, world.partitions(), [0, 1000, 1 << 20][world.below(3)]);
    let mut engine = Engine::new(Faulty(world.clone()), Faulty(world.clone()), setup, metrics());
    let (mut positions, mut flushing) = (Positions::new(), None::<Positions>);
    loop {
        pause().await;
        // A process that was frozen goes on for a while before it hears from its group.
        if world.below(4) == 0 {
            let assigned = world.assigned_to(me);
            let before = positions.len();
            positions
                .retain(|partition, (turn, _)| assigned.get(partition).is_some_and(|now| now.0 == *turn));
            if positions.len() < before && engine.has_work() {
                return;
            }
            if positions.len() < assigned.len() {
                engine.distrust();
                positions = assigned.into_iter().chain(positions).collect();
            }
        }
        match world.below(8) {
            0 if flushing.is_none() => {
                engine.begin_flush();
                flushing = Some(positions.clone());
            }
            1 => drop(engine.catch_up().await),
            2..=4 => read(&world, &mut engine, &mut positions).await,
            _ => {
                if flushing.is_some() && engine.flush_some().await.is_ok_and(|done| done) {
                    pause().await;
                    let strays = engine.strays(world.partitions());
                    pause().await;
                    for (post, command) in strays {
                        world.publish(Action::Command { post, command: command.into() });
                    }
                    pause().await;
                    for (partition, (turn, offset)) in flushing.take().unwrap() {
                        world.commit(partition, turn, offset);
                    }
                }
            }
        }
    }
}

async fn read(world: &World, engine: &mut Engine<Faulty, Faulty>, positions: &mut Positions) {
    let (mut items, mut after) = (Vec::new(), positions.clone());
    for (&partition, (_, offset)) in &mut after {
        for action in world.fetch(partition, *offset, world.below(5)) {
            items.push(Item { place: Place { partition: partition as i32, offset: *offset as i64 }, action });
            *offset += 1;
        }
    }
    if engine.apply(items.into_iter().map(Ok)).await.is_ok() {
        *positions = after;
    }
}
