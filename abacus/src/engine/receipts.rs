//! Digests of the images that this process left in Redis. An image that matches its receipt is as good as
//! Cassandra's rows, and twenty times cheaper to read; any other is never used.

use hashbrown::HashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::post::Post;
use crate::stores::Image;

/// In each of 65,536 groups, which makes five million receipts in some 50 MB.
const PER_GROUP: usize = 80;
const DIGEST_BITS: u32 = 48;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Digest(u64);

impl Digest {
    pub fn of(post: &str, image: &Image) -> Self {
        Digest::of_parts(post, image.sketches.iter().chain([&image.rest]))
    }

    pub fn of_rest(post: &str, image: &Image) -> Self {
        Digest::of_parts(post, [&image.rest].into_iter())
    }

    fn of_parts<'a>(post: &str, parts: impl Iterator<Item = &'a Vec<u8>>) -> Self {
        let digest = parts.fold(xxh3_64(post.as_bytes()), |seed, part| xxh3_64_with_seed(part, seed));
        Digest(digest % (1 << DIGEST_BITS))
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

/// Sixteen bits of a post's hash pick its group, and sixteen more are its tag there. Posts that share both only
/// displace each other, since a digest covers the post's id.
#[derive(Default)]
pub struct Receipts {
    /// Each has tags with their digests, oldest first.
    groups: HashMap<u16, Vec<u64>>,
}

fn group_and_tag(post: &str) -> (u16, u64) {
    let hash = xxh3_64(post.as_bytes());
    (hash as u16, hash >> DIGEST_BITS)
}

fn find(group: &[u64], tag: u64) -> Option<usize> {
    group.iter().rposition(|receipt| receipt >> DIGEST_BITS == tag)
}

impl Receipts {
    pub fn get(&self, post: &str) -> Option<Digest> {
        let (group, tag) = group_and_tag(post);
        let group = self.groups.get(&group)?;
        Some(Digest(group[find(group, tag)?] % (1 << DIGEST_BITS)))
    }

    pub fn insert(&mut self, post: &str, digest: Digest) {
        let (group, tag) = group_and_tag(post);
        let group = self.groups.entry(group).or_default();
        match find(group, tag).or((group.len() == PER_GROUP).then_some(0)) {
            Some(displaced) => _ = group.remove(displaced),
            // Doubling would leave a third of the memory unused.
            None if group.len() == group.capacity() => group.reserve_exact(4),
            None => {}
        }
        group.push(tag << DIGEST_BITS | digest.0);
    }

    /// Says whether there was a receipt.
    pub fn forget(&mut self, post: &str) -> bool {
        let (group, tag) = group_and_tag(post);
        self.groups.get_mut(&group).and_then(|group| find(group, tag).map(|it| group.remove(it))).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_group_lets_go_of_the_post_that_was_written_longest_ago() {
        let posts = (0..).map(|post: u32| post.to_string()).filter(|post| group_and_tag(post).0 == 7);
        let (posts, mut receipts) = (posts.take(PER_GROUP + 1).collect::<Vec<_>>(), Receipts::default());
        for (digest, post) in (0..).zip(posts[..PER_GROUP].iter().chain([&posts[0], &posts[PER_GROUP]])) {
            receipts.insert(post, Digest(digest));
        }
        let found = [0, 1, 2, PER_GROUP].map(|post| receipts.get(&posts[post]).map(|digest| digest.0));
        assert_eq!(found, [Some(80), None, Some(2), Some(81)]);
        assert_eq!(receipts.groups[&7].capacity(), PER_GROUP);
        assert_eq!([(); 2].map(|()| receipts.forget(&posts[2])), [true, false]);
    }
}
