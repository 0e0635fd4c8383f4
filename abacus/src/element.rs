//! What a view adds to its post's sketches. Stored sketches depend on every byte that is hashed here.

use std::hash::Hasher;

use event::flagged::Countable;
use siphasher::sip::SipHasher13;
use sketch::Register;

/// Keeps anyone from choosing ids that score high. The post is hashed too, so what one post's count gives away
/// is of no use on another.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct HashKey(pub [u8; 16]);

impl HashKey {
    /// The view's register in the sketch of views, and in that of viewers.
    #[inline]
    pub fn registers(&self, view: &Countable<'_>) -> [Register; 2] {
        let mut hasher = SipHasher13::new_with_key(&self.0);
        hasher.write_u64(view.viewer);
        hasher.write_u64(view.post.len() as u64);
        hasher.write(view.post.as_bytes());
        let viewer = hasher.finish();
        hasher.write_u64(view.slice() as u64);
        [hasher.finish(), viewer].map(|element| Register::of(&element.to_le_bytes()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_view_sets_the_registers_that_every_release_gives_it() {
        let view = Countable {
            post: "t3_abc".into(),
            viewer: 7,
            time: 1_798_790_400_123,
            window: Some(1_800_000),
            received: 0,
            community: None,
        };
        let registers = HashKey(*b"0123456789abcdef").registers(&view);
        assert_eq!(registers.map(|register| (register.index(), register.rank())), [(9136, 2), (12264, 3)]);
    }
}
