//! The views that a post has had since it was last written.

use compact_str::CompactString;
use sketch::{Register, Sketch};
use smallvec::SmallVec;

use crate::{Detail, Hour, Scope};

/// One write takes this many pieces at most, which keeps it near a megabyte. The rest follow at once.
const PIECES_PER_WRITE: usize = 80;

/// A view goes into one piece, and pieces are added to the life, the hour and the day only when they are written.
/// So history and lists cost next to nothing per view.
#[derive(Debug, Default)]
pub struct Gain {
    pub viewers: Sketch,
    /// By hour, then community.
    pieces: SmallVec<[Piece; 1]>,
}

#[derive(Debug)]
struct Piece {
    hour: Hour,
    community: CompactString,
    views: Sketch,
}

impl Piece {
    fn bytes(&self) -> usize {
        size_of::<Piece>() + self.community.len() + self.views.heap_bytes()
    }
}

impl Gain {
    /// Returns how much [`Gain::heap_bytes`] has grown.
    #[inline]
    pub fn add(&mut self, (hour, community): (Hour, &str), [view, viewer]: [Register; 2]) -> isize {
        let found =
            self.pieces.binary_search_by(|piece| (piece.hour, &*piece.community).cmp(&(hour, community)));
        let before = self.viewers.heap_bytes() + found.map_or(0, |index| self.pieces[index].bytes());
        let index = found.unwrap_or_else(|index| {
            self.pieces.insert(index, Piece { hour, community: community.into(), views: Sketch::default() });
            index
        });
        let piece = &mut self.pieces[index];
        piece.views.add(view);
        self.viewers.add(viewer);
        (self.viewers.heap_bytes() + piece.bytes()) as isize - before as isize
    }

    /// From the memory that the next view is likely to be written to.
    #[inline]
    pub fn last_added(&self) -> [Option<Register>; 2] {
        [self.pieces.last().and_then(|piece| piece.views.last_listed()), self.viewers.last_listed()]
    }

    pub fn views(&self) -> impl Iterator<Item = &Sketch> {
        self.pieces.iter().map(|piece| &piece.views)
    }

    /// Every register, for the sketch of views and for that of viewers.
    pub fn registers(&self) -> [Vec<Register>; 2] {
        [
            self.views().flat_map(|views| views.registers().into_owned()).collect(),
            self.viewers.registers().into(),
        ]
    }

    /// The hours and days that the next write adds to, each with views for it.
    pub fn next_periods(&self, detail: Detail) -> impl Iterator<Item = (Scope, &Sketch)> {
        let pieces = self.pieces.iter().take(PIECES_PER_WRITE);
        pieces.flat_map(move |piece| {
            detail.scopes(piece.hour, &piece.community).map(|scope| (scope, &piece.views))
        })
    }

    pub fn days(&self) -> impl Iterator<Item = Scope> {
        self.pieces.iter().map(|piece| Scope::day(piece.hour, &piece.community)).filter(Scope::is_day)
    }

    /// Drops what [`Gain::next_periods`] gave, and says whether any is left.
    pub fn advance(&mut self) -> bool {
        self.pieces.drain(..self.pieces.len().min(PIECES_PER_WRITE));
        !self.pieces.is_empty()
    }

    pub fn heap_bytes(&self) -> usize {
        self.viewers.heap_bytes() + self.pieces.iter().map(Piece::bytes).sum::<usize>()
    }
}
