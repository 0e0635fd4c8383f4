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
        let mut rest = Vec::new();
        if !(is_plain && self.periods.is_empty()) {
            rest = encode(self, rest);
            for (_, tally) in &self.periods {
                let bytes = write_sketch(&tally.sketches[VIEWS]);
                rest = encode(&bytes.len(), rest);
                rest.extend(bytes);
            }
        }
        Image { sketches: self.life.sketches.each_ref().map(write_sketch), rest }
    }

    /// `None` for most junk, but not for all.
    pub fn from_image(image: &Image) -> Option<Post> {
        let (mut post, mut rest) = match &image.rest[..] {
            [] => (Post::default(), &[][..]),
            rest => postcard::take_from_bytes(rest).ok()?,
        };
        for (_, tally) in &mut post.periods {
            let bytes;
            (bytes, rest) = postcard::take_from_bytes(rest).ok()?;
            tally.sketches[VIEWS] = read_sketch(bytes)?;
        }
        for (sketch, bytes) in post.life.sketches.iter_mut().zip(&image.sketches) {
            *sketch = Sketch::from_bytes(bytes).ok()?;
        }
        Some(post)
    }
}
