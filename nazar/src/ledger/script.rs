//! Runs Lua in Redis. A full Redis refuses a script's first write or none, so a call is never half done.

use common::Fault;
use common::redis::Redis;
use redis::{Cmd, FromRedisValue, Pipeline, Value};

pub(super) struct Script {
    source: &'static str,
    hash: String,
}

/// The first words of a script's calls.
#[derive(Clone, Copy)]
pub(super) struct Caller<'a>([&'a str; 2]);

impl Caller<'_> {
    /// The start of a call, with room for `bytes` of arguments and a little more.
    pub fn call(self, bytes: usize) -> Cmd {
        let mut call = Cmd::with_capacity(16, bytes + 512);
        call.arg(&self.0);
        call
    }
}

impl Script {
    pub fn new(source: &'static str) -> Self {
        Script { source, hash: redis::Script::new(source).get_hash().to_owned() }
    }

    /// The replies to all the calls that `pipelines` makes. A call may run twice.
    pub async fn run<T: FromRedisValue>(
        &self,
        redis: &mut Redis,
        pipelines: impl Fn(Caller<'_>) -> Vec<Pipeline>,
    ) -> Result<Vec<T>, Fault> {
        let mut replies = redis.query(&pipelines(Caller(["EVALSHA", &self.hash]))).await?;
        if replies.iter().flatten().any(|reply| matches!(reply, Value::ServerError(_))) {
            // A server that restarted or took over lacks the script.
            replies = redis.query(&pipelines(Caller(["EVAL", self.source]))).await?;
        }
        let read = |reply: Value| Ok(redis::from_redis_value(reply.extract_error()?)?);
        replies.into_iter().flatten().map(read).collect::<Result<_, _>>().map_err(|error| redis.fault(error))
    }
}
