//! What the demo shows: the community's list from Cassandra, with each post's stored and true counts.

use std::io::{self, IsTerminal, Write};

use anyhow::Result;

use super::Pipeline;
use super::traffic::{COMMUNITY, Traffic, VIRAL};

/// In the order of the list.
#[derive(Default, PartialEq)]
pub struct Board(Vec<Row>);

#[derive(PartialEq)]
struct Row {
    /// `None` until the post is on the list.
    rank: Option<usize>,
    post: String,
    /// Views and viewers.
    stored: [u64; 2],
    exact: [u64; 2],
}

impl Board {
    pub fn read(pipeline: &Pipeline<'_>, traffic: &Traffic) -> Result<Self> {
        let posts = &traffic.truth.posts;
        let list = pipeline.posts(&["top", COMMUNITY, "--day", traffic.day()])?;
        let get: Vec<_> = std::iter::once("get").chain(posts.keys().map(String::as_str)).collect();
        let rows = posts.iter().zip(pipeline.posts(&get)?).map(|((post, truth), stored)| Row {
            rank: list.iter().position(|listed| listed["post_id"] == **post).map(|place| place + 1),
            post: post.clone(),
            stored: ["views", "viewers"].map(|name| stored[name].as_u64().unwrap_or(0)),
            exact: [truth.views(), truth.viewers()],
        });
        let mut rows: Vec<_> = rows.collect();
        rows.sort_by_key(|row| row.rank.unwrap_or(usize::MAX));
        Ok(Self(rows))
    }

    /// As a share of the true number.
    pub fn worst_error(&self) -> f64 {
        let pairs = self.0.iter().flat_map(|row| row.stored.into_iter().zip(row.exact));
        pairs.map(|(stored, exact)| stored.abs_diff(exact) as f64 / exact as f64).fold(0.0, f64::max)
    }

    fn lines(&self, traffic: &Traffic) -> Vec<String> {
        let Traffic { events, bots, truth, .. } = traffic;
        let views: u64 = truth.posts.values().map(|post| post.views()).sum();
        let repeats = events - bots - views;
        let mut lines = vec![
            format!("Sent {events} events: {views} views, {repeats} repeats and {bots} from bots"),
            format!("The busiest posts in {COMMUNITY} {}, from Cassandra:", traffic.day()),
            String::new(),
            "rank  post          views    (true)    viewers    (true)".into(),
        ];
        lines.extend(self.0.iter().map(|Row { rank, post, stored, exact }| {
            let rank = rank.map_or("-".into(), |rank| rank.to_string());
            let [views, viewers] =
                [0, 1].map(|n| format!("{:>9} {:>9}", stored[n], format!("({})", exact[n])));
            let mark = if post == VIRAL { "  <- going viral" } else { "" };
            format!("{rank:>4}  {post:<10}{views}  {viewers}{mark}")
        }));
        lines.push(String::new());
        lines
    }
}

/// Redraws in place on a terminal. Elsewhere each board follows the last.
#[derive(Default)]
pub struct Screen {
    lines_drawn: usize,
}

impl Screen {
    pub fn show(&mut self, board: &Board, traffic: &Traffic) -> io::Result<()> {
        let (mut out, lines) = (io::stdout(), board.lines(traffic));
        let erase = match self.lines_drawn {
            drawn @ 1.. if out.is_terminal() => format!("\x1b[{drawn}F\x1b[J"),
            _ => String::new(),
        };
        self.lines_drawn = lines.len();
        writeln!(out, "{erase}{}", lines.join("\n"))
    }
}
