//! G3 on Redis Sentinel and Redis Cluster.

use std::collections::BTreeSet;
use std::net::SocketAddr;

use common::Server::Redis;
use harness::{Program, Site, Trial, redis_client};
use redis::Commands;
use testkit::servers::redis::call;
use testkit::servers::redis_topology::{Cluster, Sentinel};

/// Both services use the one Redis, each with its name in front of its keys.
fn site_with_redis(address: SocketAddr, key: &str, value: impl Into<toml::Value> + Copy) -> Site {
    let mut site = Site::shared();
    for name in Program::BOTH.map(Program::name) {
        site.set(&format!("{name}.redis.url"), format!("redis://{address}"));
        site.set(&format!("{name}.redis.prefix"), name);
        site.set(&format!("{name}.redis.{key}"), value);
    }
    site
}

fn keys(node: SocketAddr, prefix: &str) -> Vec<Vec<u8>> {
    redis_client(node).keys(format!("{prefix}*")).unwrap()
}

/// Of every slot in use on one node.
struct Migration {
    slots: BTreeSet<u16>,
    from: SocketAddr,
    to: SocketAddr,
}

impl Migration {
    /// Moves half of each slot's keys, so that clients meet `ASK` and `TRYAGAIN`.
    fn begin(from: SocketAddr, to: SocketAddr) -> Self {
        let mut source = redis_client(from);
        let slot_of = |key| redis::cmd("CLUSTER").arg("KEYSLOT").arg(key).query(&mut source).unwrap();
        let migration = Self { slots: keys(from, "").into_iter().map(slot_of).collect(), from, to };
        for &slot in &migration.slots {
            set_slot(to, slot, "IMPORTING", from);
            set_slot(from, slot, "MIGRATING", to);
            migration.move_keys(slot, |all| all.div_ceil(2));
        }
        migration
    }

    fn finish(self) {
        for &slot in &self.slots {
            self.move_keys(slot, |all| all);
            set_slot(self.to, slot, "NODE", self.to);
            set_slot(self.from, slot, "NODE", self.to);
        }
    }

    fn move_keys(&self, slot: u16, how_many: fn(usize) -> usize) {
        let mut source = redis_client(self.from);
        let keys: Vec<Vec<u8>> =
            redis::cmd("CLUSTER").arg(("GETKEYSINSLOT", slot, 1_000_000)).query(&mut source).unwrap();
        for key in &keys[..how_many(keys.len())] {
            let target = (self.to.ip().to_string(), self.to.port());
            redis::cmd("MIGRATE").arg(target).arg((key, 0, 60_000)).exec(&mut source).unwrap();
        }
    }
}

fn set_slot(node: SocketAddr, slot: u16, state: &str, other: SocketAddr) {
    let other = call(other, "CLUSTER MYID").unwrap();
    call(node, &format!("CLUSTER SETSLOT {slot} {state} {other}")).unwrap();
}

#[test]
fn a_sentinel_failover_to_a_stale_replica_loses_nothing() {
    let mut redis = Sentinel::start().unwrap();
    Trial::on(site_with_redis(redis.sentinel.address(), "sentinel", Sentinel::NAME), |trial| {
        trial.allow_forgetting(Program::Nazar);
        trial.feed_and_settle();
        redis.pair.cut_replication().unwrap();
        trial.feed_and_settle();
        trial.catch_at_work(Program::Abacus);
        redis.fail_over().unwrap();
        trial.feed();
    });
}

#[test]
fn a_cluster_failover_to_a_stale_replica_loses_nothing() {
    let mut redis = Cluster::start().unwrap();
    Trial::on(site_with_redis(redis.primaries()[0], "cluster", true), |trial| {
        trial.allow_forgetting(Program::Nazar);
        trial.feed_and_settle();
        // The node that the services were told about.
        redis.shards[0].cut_replication().unwrap();
        trial.feed_and_settle();
        trial.catch_at_work(Program::Abacus);
        redis.shards[0].lose_primary().unwrap();
        for program in Program::BOTH {
            trial.feed_until_held_up(program, Redis);
        }
        redis.promote_replica(0).unwrap();
        trial.feed();
    });
}

#[test]
fn keys_spread_over_a_cluster_and_a_slot_migration_changes_nothing() {
    let redis = Cluster::start().unwrap();
    let nodes = redis.primaries();
    Trial::on(site_with_redis(nodes[0], "cluster", true), |trial| {
        trial.feed_and_settle();
        for program in Program::BOTH {
            let keys: Vec<_> = nodes.iter().map(|&node| keys(node, program.name()).len()).collect();
            let share = |&here: &usize| here * 10 > keys.iter().sum();
            assert!(keys.iter().all(share), "{}'s keys lie {keys:?} on the nodes", program.name());
        }

        let migration = Migration::begin(nodes[0], nodes[1]);
        trial.feed_until("the services to be redirected", |_| {
            let errors = call(nodes[0], "INFO errorstats")?;
            anyhow::ensure!(
                errors.contains("errorstat_ASK") || errors.contains("errorstat_TRYAGAIN"),
                "{errors}"
            );
            Ok(())
        });
        migration.finish();
        trial.feed();
    });
}
