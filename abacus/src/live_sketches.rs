//! Posts in Redis: `PREFIX:{SHARD}:views:POST` and `…:viewers:POST` are HyperLogLogs, and `…:rest:POST` is the rest.
//! Every key expires once its post has been idle.

use std::time::Duration;

use common::Fault;
use common::redis::{Redis, Shard};
use redis::{Cmd, Pipeline, Value};
use sketch::Register;
use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_64;

use crate::Counts;
use crate::post::Post;
use crate::stores::{Cache, Image, Sketches, Update};

const PARTS: [&str; 3] = ["views:", "viewers:", "rest:"];

pub struct LiveSketches {
    redis: Redis,
    idle_millis: String,
}

impl LiveSketches {
    pub fn new(redis: Redis, idle: Duration) -> Self {
        LiveSketches { redis, idle_millis: idle.as_millis().to_string() }
    }
}

/// The counts in Redis, where it has the post. They may be ahead of Cassandra's, or after a fault behind them.
pub async fn live_counts(redis: &mut Redis, posts: &[String]) -> Result<Vec<Option<Counts>>, Fault> {
    let mut counts = Vec::with_capacity(posts.len());
    for posts in posts.chunks(1000) {
        let images = get(redis, &posts.iter().map(String::as_str).collect::<Vec<_>>()).await?;
        counts.extend(images.iter().map(|image| Some(Post::from_image(image)?.counts())));
    }
    Ok(counts)
}

/// Commands for many posts, in a pipeline for each shard.
struct Requests<'a> {
    redis: &'a Redis,
    pipelines: Vec<Pipeline>,
    key: String,
}

/// Where a command's reply will be: its shard, and its place in that pipeline.
type Ticket = (usize, usize);

impl<'a> Requests<'a> {
    fn new(redis: &'a Redis) -> Self {
        Requests { redis, pipelines: vec![Pipeline::new(); Shard::COUNT], key: String::new() }
    }

    /// Adds the command `name`, with the key of this part of `post` and then the `arguments`.
    fn push<A: AsRef<[u8]>>(&mut self, name: &str, post: &str, part: &str, arguments: &[A]) -> Ticket {
        let shard = Shard::of(xxh3_64(post.as_bytes()));
        self.key.clear();
        self.key.extend([self.redis.prefix(shard), part, post]);
        let bytes: usize = arguments.iter().map(|argument| argument.as_ref().len()).sum();
        let mut command = Cmd::with_capacity(2 + arguments.len(), name.len() + self.key.len() + bytes);
        command.arg(name).arg(&self.key);
        arguments.iter().for_each(|argument| _ = command.arg(argument.as_ref()));
        let pipeline = &mut self.pipelines[shard.index()];
        pipeline.add_command(command);
        (shard.index(), pipeline.len() - 1)
    }

    fn get(&mut self, post: &str, part: &str) -> Ticket {
        self.push::<&str>("GET", post, part, &[])
    }

    fn put(&mut self, post: &str, part: &str, bytes: &[u8], idle_millis: &str) {
        match bytes {
            [] => self.push::<&str>("DEL", post, part, &[]),
            _ => self.push("SET", post, part, &[bytes, b"PX", idle_millis.as_bytes()]),
        };
    }

    /// PFADD makes a missing key anew, with no expiry. So the second reply is 1 only if there was a sketch.
    fn add(&mut self, post: &str, part: &str, registers: &[Register], idle_millis: &str) -> [Ticket; 2] {
        // Redis scans a sparse sketch from its start, so going backwards never passes what has just been added.
        let elements: SmallVec<[_; 4]> = registers.iter().rev().map(|register| register.element()).collect();
        [self.push("PFADD", post, part, &elements), self.push("PEXPIRE", post, part, &[idle_millis, "XX"])]
    }
}

async fn get(redis: &mut Redis, posts: &[&str]) -> Result<Vec<Image>, Fault> {
    let mut requests = Requests::new(redis);
    // Three GETs, because a cluster refuses an MGET while its slot moves.
    let tickets: Vec<_> = posts.iter().map(|post| PARTS.map(|part| requests.get(post, part))).collect();
    let pipelines = requests.pipelines;
    let mut replies = redis.query(&pipelines).await?;
    let mut take = |(shard, place): Ticket| match std::mem::replace(&mut replies[shard][place], Value::Nil) {
        Value::BulkString(bytes) => bytes,
        _ => Vec::new(),
    };
    let images = tickets.into_iter().map(|tickets| tickets.map(&mut take));
    Ok(images.map(|[views, viewers, rest]| Image { sketches: [views, viewers], rest }).collect())
}

impl Cache for LiveSketches {
    async fn get(&mut self, posts: &[&str]) -> Result<Vec<Image>, Fault> {
        get(&mut self.redis, posts).await
    }

    async fn update(&mut self, updates: &[(&str, Update)]) -> Result<Vec<bool>, Fault> {
        let (mut requests, idle) = (Requests::new(&self.redis), &self.idle_millis);
        let mut checks = Vec::with_capacity(updates.len());
        for (post, Update { sketches, rest }) in updates {
            checks.push(match sketches {
                Sketches::Add(registers) => {
                    Some([0, 1].map(|part| requests.add(post, PARTS[part], &registers[part], idle)))
                }
                Sketches::Replace(sketches) => {
                    for (part, bytes) in PARTS.iter().zip(sketches) {
                        requests.put(post, part, bytes, idle);
                    }
                    None
                }
            });
            if let Some(rest) = rest {
                requests.put(post, PARTS[2], rest, idle);
            }
        }
        let pipelines = requests.pipelines;
        let replies = self.redis.query(&pipelines).await?;
        let reply = |(shard, place): Ticket| &replies[shard][place];
        let found = |&[added, expires]: &[Ticket; 2]| {
            matches!((reply(added), reply(expires)), (Value::Int(_), Value::Int(1)))
        };
        Ok(checks.iter().map(|check| check.iter().flatten().all(found)).collect())
    }
}
