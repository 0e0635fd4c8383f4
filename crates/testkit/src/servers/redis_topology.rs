//! Redis Sentinel and Redis Cluster, and their failovers.

use std::net::SocketAddr;
use std::ops::Range;

use anyhow::{Result, ensure};

use super::Server;
use super::redis::{self, Options, call};
use crate::{free_port, wait_for};

/// A primary and its replica.
pub struct Pair {
    pub primary: Server,
    pub replica: Server,
}

impl Pair {
    /// From now on the replica learns nothing, so a failover goes back to this moment.
    pub fn cut_replication(&mut self) -> Result<()> {
        self.replica.process.freeze()?;
        call(self.primary.address(), "CLIENT KILL TYPE replica")?;
        Ok(())
    }

    pub fn lose_primary(&mut self) -> Result<()> {
        self.primary.process.kill()?;
        self.replica.process.thaw()
    }

    fn wait_for_replication(&self) -> Result<()> {
        wait_for_reply(&self.replica, "INFO replication", "master_link_status:up")
    }
}

/// A pair watched by one sentinel.
pub struct Sentinel {
    pub pair: Pair,
    pub sentinel: Server,
}

impl Sentinel {
    /// The name under which the sentinel knows the primary.
    pub const NAME: &str = "views";

    pub fn start() -> Result<Self> {
        let primary = redis::start(&Options::default())?;
        let port = primary.address().port();
        let replica = redis::start(&with_settings(&[&format!("replicaof 127.0.0.1 {port}")]))?;
        let pair = Pair { primary, replica };
        pair.wait_for_replication()?;
        let sentinel = redis::start_sentinel(&with_settings(&[
            &format!("sentinel monitor {} 127.0.0.1 {port} 1", Self::NAME),
            &format!("sentinel down-after-milliseconds {} 3000", Self::NAME),
            &format!("sentinel failover-timeout {} 3000", Self::NAME),
        ]))?;
        wait_for_reply(&sentinel, &format!("SENTINEL REPLICAS {}", Self::NAME), "master-link-status\nok")?;
        Ok(Self { pair, sentinel })
    }

    /// Kills the primary, and waits until the sentinel has promoted the replica.
    pub fn fail_over(&mut self) -> Result<()> {
        self.pair.lose_primary()?;
        wait_for_reply(
            &self.sentinel,
            &format!("SENTINEL GET-MASTER-ADDR-BY-NAME {}", Self::NAME),
            &self.pair.replica.address().port().to_string(),
        )
    }
}

/// Three pairs, each with a third of the slots.
pub struct Cluster {
    pub shards: Vec<Pair>,
}

impl Cluster {
    const SHARDS: usize = 3;

    pub fn start() -> Result<Self> {
        let first_bus = free_port()?;
        let mut shards: Vec<Pair> = Vec::new();
        for shard in 0..Self::SHARDS {
            let primary = cluster_node(if shard == 0 { first_bus } else { free_port()? })?;
            let replica = cluster_node(free_port()?)?;
            let slots = Self::first_slots(shard);
            call(primary.address(), &format!("CLUSTER ADDSLOTSRANGE {} {}", slots.start, slots.end - 1))?;
            call(primary.address(), &format!("CLUSTER SET-CONFIG-EPOCH {}", shard + 1))?;
            shards.push(Pair { primary, replica });
        }
        let nodes = || shards.iter().flat_map(|pair| [&pair.primary, &pair.replica]);
        let meet = format!("CLUSTER MEET 127.0.0.1 {} {first_bus}", shards[0].primary.address().port());
        for node in nodes().skip(1) {
            call(node.address(), &meet)?;
        }
        for pair in &shards {
            let follow = format!("CLUSTER REPLICATE {}", node_id(&pair.primary)?);
            wait_for("the replica to meet its primary", || call(pair.replica.address(), &follow))?;
        }
        shards.iter().try_for_each(Pair::wait_for_replication)?;
        nodes().try_for_each(|node| wait_for_reply(node, "CLUSTER INFO", "cluster_state:ok"))?;
        Ok(Self { shards })
    }

    /// The slots that a shard starts with.
    fn first_slots(shard: usize) -> Range<usize> {
        16_384 * shard / Self::SHARDS..16_384 * (shard + 1) / Self::SHARDS
    }

    pub fn primaries(&self) -> Vec<SocketAddr> {
        self.shards.iter().map(|pair| pair.primary.address()).collect()
    }

    /// Has a shard's replica take over, and waits until it has.
    pub fn promote_replica(&self, shard: usize) -> Result<()> {
        let pair = &self.shards[shard];
        call(pair.replica.address(), "CLUSTER FAILOVER TAKEOVER")?;
        wait_for_reply(&pair.replica, "INFO replication", "role:master")
    }
}

fn with_settings(lines: &[&str]) -> Options {
    Options { port: None, settings: lines.iter().map(|&line| line.to_owned()).collect() }
}

fn cluster_node(bus: u16) -> Result<Server> {
    redis::start(&with_settings(&[
        "cluster-enabled yes",
        &format!("cluster-port {bus}"),
        "cluster-node-timeout 4000",
        // A stall on a busy machine must not start a failover that no test asked for.
        "cluster-replica-no-failover yes",
    ]))
}

fn node_id(node: &Server) -> Result<String> {
    call(node.address(), "CLUSTER MYID")
}

fn wait_for_reply(server: &Server, command: &str, wanted: &str) -> Result<()> {
    wait_for(&format!("{command} to say {wanted:?}"), || {
        let reply = call(server.address(), command)?;
        ensure!(reply.contains(wanted), "it says {reply}");
        Ok(())
    })
}
