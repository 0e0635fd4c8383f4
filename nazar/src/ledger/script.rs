//! Runs Lua in Redis. A full Redis refuses a script's first write or none, so a call is never half done.

use common::Fault;
use common::redis::Redis;
use redis::{Cmd, FromRedisValue, Pipeline, Value};

pub(super) struct Script {
    source: &'static str,
    hash: String,
}

impl Script {
    pub fn new(source: &'static str) -> Self {
        Script { source, hash: redis::Script::new(source).get_hash().to_owned() }
    }

    /// The replies to all the calls that `pipelines` makes, each from a copy of the command that it is given.
    /// A call may run twice.
    pub async fn run<T: FromRedisValue>(
        &self,
        redis: &mut Redis,
        pipelines: impl Fn(&Cmd) -> Vec<Pipeline>,
    ) -> Result<Vec<T>, Fault> {
        let mut replies = redis.query(&pipelines(redis::cmd("EVALSHA").arg(&self.hash))).await?;
        if replies.iter().flatten().any(|reply| matches!(reply, Value::ServerError(_))) {
            // A server that restarted or took over lacks the script.
            replies = redis.query(&pipelines(redis::cmd("EVAL").arg(self.source))).await?;
        }
        let read = |reply: Value| Ok(redis::from_redis_value(reply.extract_error()?)?);
        replies.into_iter().flatten().map(read).collect::<Result<_, _>>().map_err(|error| redis.fault(error))
    }
}
