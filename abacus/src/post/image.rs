//! A post as Redis holds it. The format may change freely: a process trusts only images that it wrote itself.

use std::borrow::Cow;

use sketch::Sketch;

use super::Post;
use crate::Scope;
use crate::row::{encode, read_sketch, write_sketch};
use crate::stores::{Change, Image};
use crate::tally::{Standing, Tally, VIEWERS, VIEWS};

impl Post {
    /// Equal posts give equal images. A post with no views has none.
    pub fn to_image(&self) -> Image {
        self.to_image_after(&[])
    }

    /// For readers of its counts, and not to be loaded. Views that are not stored yet give it no `rest`.
    pub fn into_live_image(mut self) -> Image {
        self.life.standing = Standing::Stored;
        self.to_image()
    }

    /// [`Post::to_image`], without encoding again the sketches that are in its `changes`.
    pub fn to_image_after(&self, changes: &[Change]) -> Image {
        if self.is_blank() {
            return Image::default();
        }
        let rest =
            if self.is_plain() { Vec::new() } else { self.write_rest(changes, Vec::with_capacity(256)) };
        let sketches = [VIEWS, VIEWERS].map(|part| bytes_of(&Scope::LIFE, &self.life, part, changes).into());
        Image { sketches, rest }
    }

    /// Whether its two sketches say it all, so that its image has no `rest`.
    pub fn is_plain(&self) -> bool {
        let Tally { sketches: _, carried, standing, sources } = &self.life;
        let is_life_plain = (*carried, *standing) == ([0; 2], Standing::Stored) && sources.is_empty();
        is_life_plain
            && self.periods.is_empty()
            && self.latest.is_none()
            && self.correction == Default::default()
    }

    /// The whole post in one string, made from its `image`. That string also serves as the image's `rest`, where
    /// PFADD leaves its copy of the sketches as it is.
    pub fn pack(&self, image: &Image) -> Vec<u8> {
        let bytes: usize = image.sketches.iter().chain([&image.rest]).map(Vec::len).sum();
        let mut packed = Vec::with_capacity(bytes + 24);
        packed.extend(&image.rest);
        let packed = if packed.is_empty() { self.write_rest(&[], packed) } else { packed };
        image.sketches.iter().fold(packed, |packed, sketch| append(sketch, packed))
    }

    fn write_rest(&self, changes: &[Change], bytes: Vec<u8>) -> Vec<u8> {
        let sketches = self.periods.iter().map(|(scope, tally)| bytes_of(scope, tally, VIEWS, changes));
        sketches.fold(encode(self, bytes), |rest, sketch| append(&sketch, rest))
    }

    /// `None` for most junk, but not for all.
    pub fn from_image(image: &Image) -> Option<Post> {
        let mut post =
            if image.rest.is_empty() { Post::default() } else { Post::from_rest(&mut &image.rest[..])? };
        for (sketch, bytes) in post.life.sketches.iter_mut().zip(&image.sketches) {
            *sketch = Sketch::from_bytes(bytes).ok()?;
        }
        Some(post)
    }

    pub fn unpack(mut rest: &[u8]) -> Option<Post> {
        let mut post = Post::from_rest(&mut rest)?;
        post.life.sketches = [take_sketch(&mut rest)?, take_sketch(&mut rest)?];
        Some(post)
    }

    fn from_rest(rest: &mut &[u8]) -> Option<Post> {
        let mut post: Post;
        (post, *rest) = postcard::take_from_bytes(rest).ok()?;
        for (_, tally) in &mut post.periods {
            tally.sketches[VIEWS] = take_sketch(rest)?;
        }
        Some(post)
    }
}

fn bytes_of<'a>(scope: &Scope, tally: &Tally, part: usize, changes: &'a [Change]) -> Cow<'a, [u8]> {
    let written = changes.iter().find_map(|change| match change {
        Change::Put(row) if row.scope == *scope => Some(row.parts().0[part]),
        _ => None,
    });
    written.map_or_else(|| write_sketch(&tally.sketches[part]).into(), Cow::from)
}

fn append(sketch: &[u8], rest: Vec<u8>) -> Vec<u8> {
    let mut rest = encode(&sketch.len(), rest);
    rest.extend(sketch);
    rest
}

fn take_sketch(rest: &mut &[u8]) -> Option<Sketch> {
    let bytes;
    (bytes, *rest) = postcard::take_from_bytes(rest).ok()?;
    read_sketch(bytes)
}
