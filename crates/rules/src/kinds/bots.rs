//! Tells programs from people by their user agent.
//!
//! Most bots say what they do ("crawler", "preview"), leave a web address, or name no browser or
//! device at all, so those signs come first and names second. Dropping a person is the worse mistake:
//! an app or a phone may be called anything, and there only unmistakable signs count.

mod signs;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use signs::{SIGNS, Sign};

/// No real agent is this long, and reading no further bounds the cost of a hostile one.
const MAX_READ: usize = 1024;

/// What collectors write where a request had no user agent.
const ABSENT: [&str; 6] = ["", "-", "null", "none", "unknown", "undefined"];

/// Browsers that introduce themselves as `compatible; NAME`. Anything else there is a bot's own name.
const COMPATIBLE_BROWSERS: &str = "msie |u;|windows |ms-office|konqueror|opera|ibrowse|aweb|amiga|icab|omniweb|\
                                   netpositive|netfront|netsurf|dillo|abrowse|teleca|polaris|elinks|lotus-notes";

struct Finder {
    automaton: AhoCorasick,
    /// By the automaton's pattern number.
    signs: Vec<Sign>,
}

static FINDER: LazyLock<Finder> = LazyLock::new(|| {
    let (signs, texts): (Vec<Sign>, Vec<&str>) =
        SIGNS.iter().flat_map(|&(sign, texts)| texts.split('|').map(move |text| (sign, text))).unzip();
    let automaton = AhoCorasick::builder()
        .ascii_case_insensitive(true)
        // The longer text wins, which is how "cubot" hides "bot".
        .match_kind(MatchKind::LeftmostLongest)
        .kind(Some(AhoCorasickKind::DFA))
        .build(texts)
        .expect("a few hundred short texts fit an automaton");
    Finder { automaton, signs }
});

/// Whether the agent is a crawler, previewer, monitor, AI fetcher, headless browser or command-line tool.
pub fn is_bot(user_agent: &str) -> bool {
    let user_agent = user_agent.trim();
    if ABSENT.iter().any(|absent| user_agent.eq_ignore_ascii_case(absent)) {
        return false;
    }
    let agent = &user_agent.as_bytes()[..user_agent.len().min(MAX_READ)];
    let platform_end = agent.iter().position(|&byte| byte == b')').unwrap_or(0);
    let (mut suspect, mut browser, mut phone, mut app) = (false, false, false, false);
    for found in FINDER.automaton.find_iter(agent) {
        let (before, text, after) = (&agent[..found.start()], &agent[found.range()], &agent[found.end()..]);
        // As in `(Linux; Android 14; MODEL)`.
        let in_model = phone && found.end() <= platform_end;
        match FINDER.signs[found.pattern()] {
            Sign::Bot => return true,
            Sign::BotWord if ends_word(text, after) && !in_model => return true,
            Sign::Compatible if !names_a_browser(after) => return true,
            Sign::BotWord | Sign::Suspect => suspect |= starts_word(before, text) && !in_model,
            Sign::Domain => suspect |= is_domain(before, text, after) && !in_model,
            Sign::Engine => {
                browser = true;
                suspect |= has_stowaway(after);
            }
            Sign::Browser => browser = true,
            Sign::Device => browser |= starts_word(before, text),
            Sign::Phone => phone |= starts_word(before, text),
            Sign::App => app = true,
            Sign::Compatible | Sign::Harmless => {}
        }
    }
    // A phone's own browser starts with "Mozilla" and ends with "Safari"; apps leave out one or the other.
    let app = app || phone && !(starts_with(agent, "mozilla") && names_safari(agent));
    !app && (suspect || !(browser || phone))
}

fn names_safari(agent: &[u8]) -> bool {
    (0..agent.len()).rev().any(|at| starts_with(&agent[at..], "safari"))
}

/// "Link Test" and "SpeedTest" start the word; "fastest" does not.
fn starts_word(before: &[u8], text: &[u8]) -> bool {
    match (before.last(), text.first()) {
        (Some(b'a'..=b'z' | b'A'..=b'Z'), Some(b'a'..=b'z')) => false,
        (Some(b'A'..=b'Z'), Some(b'A'..=b'Z')) => text.iter().any(u8::is_ascii_lowercase),
        _ => true,
    }
}

/// "Googlebot/2.1" and "BotRunner" end the word; "bottle" and "TurboTV" do not.
fn ends_word(text: &[u8], after: &[u8]) -> bool {
    match after.first() {
        Some(b'a'..=b'z') => false,
        Some(b'A'..=b'Z') => text.last().is_some_and(u8::is_ascii_lowercase),
        _ => true,
    }
}

/// Capitals after a dot are a version's suffix, such as a region.
fn is_domain(before: &[u8], text: &[u8], after: &[u8]) -> bool {
    before.last().is_some_and(u8::is_ascii_alphanumeric)
        && !text.iter().any(u8::is_ascii_uppercase)
        && !after.first().is_some_and(|&byte| byte.is_ascii_alphanumeric() || byte == b'.')
}

fn names_a_browser(after: &[u8]) -> bool {
    let name = after.trim_ascii_start();
    COMPATIBLE_BROWSERS.split('|').any(|browser| starts_with(name, browser))
}

/// Browsers close the bracket after `KHTML, like Gecko`; programs built on one slip their name in.
fn has_stowaway(after: &[u8]) -> bool {
    matches!(after.first(), Some(b';' | b',' | b' '))
        && ![", safari", ", like ", " )"].iter().any(|usual| starts_with(after, usual))
}

fn starts_with(text: &[u8], prefix: &str) -> bool {
    text.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix.as_bytes()))
}
