//! A connection to Redis, alone, behind Sentinel or in a cluster, that is made anew after any failure.

mod connect;

use futures_util::future::try_join_all;
use redis::{Pipeline, RedisError, Value};

use connect::Connection;
pub(crate) use connect::seeds;

use crate::{Fault, Server, settings};

/// One of the groups that keys are dealt into. A shard's keys share a cluster slot, so one request can use them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shard(u8);

impl Shard {
    pub const COUNT: usize = 64;

    pub fn of(hash: u64) -> Self {
        Shard((hash % Self::COUNT as u64) as u8)
    }

    pub fn all() -> impl Iterator<Item = Shard> {
        (0..Self::COUNT as u8).map(Shard)
    }

    pub fn index(self) -> usize {
        self.0.into()
    }
}

pub struct Redis {
    settings: settings::Redis,
    /// `PREFIX:{SHARD}:` for each shard.
    prefixes: Vec<String>,
    address: String,
    connection: Option<Connection>,
}

impl Redis {
    /// Connects, and checks that the server answers.
    pub async fn connect(settings: &settings::Redis) -> Result<Self, Fault> {
        let seeds = seeds(settings).map_err(|(key, why)| Fault::Blocked(format!("redis.{key}: {why}")))?;
        let mut redis = Redis {
            settings: settings.clone(),
            prefixes: (0..Shard::COUNT).map(|shard| format!("{}:{{{shard}}}:", settings.prefix)).collect(),
            address: seeds.iter().map(|seed| seed.addr().to_string()).collect::<Vec<_>>().join(","),
            connection: None,
        };
        let mut exists = redis::pipe();
        exists.cmd("PTTL").arg(redis.prefix(Shard(0)));
        redis.query(&[exists]).await?;
        Ok(redis)
    }

    /// As configured, without credentials.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// What a shard's keys start with. Redis takes the slot from the first braces, so any text may follow.
    pub fn prefix(&self, shard: Shard) -> &str {
        &self.prefixes[shard.index()]
    }

    /// Runs the pipelines at once; each keeps to one shard. They may have run in part, or twice, after a fault.
    /// Errors about one key's value, and `NOSCRIPT`, are left in the replies.
    pub async fn query(&mut self, pipelines: &[Pipeline]) -> Result<Vec<Vec<Value>>, Fault> {
        if pipelines.iter().all(Pipeline::is_empty) {
            return Ok(vec![Vec::new(); pipelines.len()]);
        }
        // The connection is put back only on success: a silent server or a demoted primary never closes it.
        let connection = match self.connection.take() {
            Some(connection) => connection,
            None => Connection::open(&self.settings).await.map_err(|error| self.fault(error))?,
        };
        let replies = try_join_all(pipelines.iter().map(|pipeline| connection.send(pipeline))).await;
        let replies = replies.map_err(|error| self.fault(error))?;
        for reply in replies.iter().flatten() {
            if let Value::ServerError(error) = reply
                && !["WRONGTYPE", "INVALIDOBJ", "NOSCRIPT"].contains(&error.code())
            {
                return Err(self.fault(error.clone().into()));
            }
        }
        self.connection = Some(connection);
        Ok(replies)
    }

    pub fn fault(&self, error: RedisError) -> Fault {
        Server::Redis.fault(&self.address, error)
    }
}
