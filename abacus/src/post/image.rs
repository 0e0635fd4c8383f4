//! A post as Redis holds it. The format may change freely: a process trusts only images that it wrote itself.

use sketch::Sketch;

use super::Post;
use crate::row::{encode, read_sketch, write_sketch};
use crate::stores::Image;
use crate::tally::{Tally, VIEWS};

impl Post {
    /// Equal posts give equal images. A post with no views has none.
    pub fn to_image(&self) -> Image {
        if self.life.sketches.iter().all(Sketch::is_empty) {
            return Image::default();
        }
        let life = Tally { sketches: Default::default(), sources: self.life.sources.clone(), ..self.life };
        let is_plain =
            (&self.correction, self.latest, &life) == (&Default::default(), None, &Tally::default());
        let rest = if is_plain && self.periods.is_empty() { Vec::new() } else { self.to_rest() };
        Image { sketches: self.life.sketches.each_ref().map(write_sketch), rest }
    }

    /// An image whose `rest` ends in a copy of its sketches, which PFADD leaves as they are.
    pub fn to_parked(&self) -> Image {
        let sketches = self.life.sketches.each_ref().map(write_sketch);
        Image { rest: sketches.iter().fold(self.to_rest(), |rest, bytes| append(bytes, rest)), sketches }
    }

    fn to_rest(&self) -> Vec<u8> {
        let sketches = self.periods.iter().map(|(_, tally)| write_sketch(&tally.sketches[VIEWS]));
        sketches.fold(encode(self, Vec::new()), |rest, bytes| append(&bytes, rest))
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

    pub fn from_parked(mut rest: &[u8]) -> Option<Post> {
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
