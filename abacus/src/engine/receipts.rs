//! Digests of the images that this process left in Redis. An image that matches its receipt is as good as
//! Cassandra's rows, and twenty times cheaper to read; any other is never used.

use hashbrown::HashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::post::Post;
use crate::stores::Image;

/// What a map of 14 MB holds.
const PER_MAP: usize = 900_000;

/// In halves, which pack with a key into twelve bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Digest([u32; 2]);

impl Digest {
    pub fn of(post: &str, image: &Image) -> Self {
        Digest::of_parts(post, image.sketches.iter().chain([&image.rest]))
    }

    pub fn of_rest(post: &str, image: &Image) -> Self {
        Digest::of_parts(post, [&image.rest].into_iter())
    }

    fn of_parts<'a>(post: &str, parts: impl Iterator<Item = &'a Vec<u8>>) -> Self {
        let digest = parts.fold(xxh3_64(post.as_bytes()), |seed, part| xxh3_64_with_seed(part, seed));
        Digest([digest as u32, (digest >> 32) as u32])
    }
}

pub enum Receipt {
    Whole(Digest),
    /// For an image whose sketches have been added to since.
    Parked(Digest),
}

impl Receipt {
    /// The post, if `image` is still what this was made for.
    pub fn redeem(self, id: &str, image: &Image) -> Option<Post> {
        match self {
            // After PFADD or PFCOUNT, Redis has the same registers in other bytes.
            Receipt::Whole(digest) => Post::from_image(image)
                .filter(|post| Digest::of(id, image) == digest || Digest::of(id, &post.to_image()) == digest),
            Receipt::Parked(digest) => {
                Post::unpack(&image.rest).filter(|_| Digest::of_rest(id, image) == digest)
            }
        }
    }
}

/// Posts that share a key only displace each other, since a digest covers the post's id.
#[derive(Default)]
pub struct Receipts {
    recent: HashMap<u32, Digest>,
    /// Dropped when `recent` is full again.
    older: HashMap<u32, Digest>,
}

fn key(post: &str) -> u32 {
    xxh3_64(post.as_bytes()) as u32
}

impl Receipts {
    pub fn get(&self, post: &str) -> Option<Digest> {
        let key = key(post);
        self.recent.get(&key).or_else(|| self.older.get(&key)).copied()
    }

    pub fn insert(&mut self, post: &str, digest: Digest) {
        if self.recent.len() >= PER_MAP {
            self.older = std::mem::take(&mut self.recent);
        }
        self.recent.insert(key(post), digest);
    }

    /// Says whether there was a receipt.
    pub fn forget(&mut self, post: &str) -> bool {
        let key = key(post);
        self.recent.remove(&key).or(self.older.remove(&key)).is_some()
    }
}
