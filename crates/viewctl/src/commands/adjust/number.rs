//! Whole numbers as people and spreadsheets write them.

/// The largest offset either way.
const LARGEST: i64 = 1_000_000_000_000;

/// Which of the point and the comma groups thousands. The other starts a fraction.
#[derive(Clone, Copy)]
pub enum Grouping {
    Comma,
    /// Where spreadsheets put semicolons between cells.
    Point,
}

pub fn typed(text: &str) -> Result<i64, String> {
    parse(text, Grouping::Comma)
}

pub fn parse(written: &str, grouping: Grouping) -> Result<i64, String> {
    let (group, point) = match grouping {
        Grouping::Comma => (',', '.'),
        Grouping::Point => ('.', ','),
    };
    let text = written.trim();
    let negative = text.strip_prefix(['-', '−']);
    let text = negative.or(text.strip_prefix('+')).unwrap_or(text);
    let (whole, fraction) = text.split_once(point).unwrap_or((text, ""));
    let groups: Vec<_> = whole.split([group, ' ', '\u{a0}', '\u{202f}', '\'', '’', '_']).collect();

    let digits =
        groups.iter().all(|group| !group.is_empty() && group.bytes().all(|byte| byte.is_ascii_digit()));
    let in_threes =
        groups.len() == 1 || groups[0].len() <= 3 && groups[1..].iter().all(|group| group.len() == 3);
    // Three zeros after the mark could as well be a thousand.
    if !digits || !in_threes || !["", "0", "00"].contains(&fraction) {
        return Err(format!("{written:?} is not plainly a whole number; write it like 1200 or -35"));
    }
    match groups.concat().parse::<i64>() {
        Ok(size) if size <= LARGEST => Ok(if negative.is_some() { -size } else { size }),
        _ => Err(format!("{written:?} is past the limit of {LARGEST} either way")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grouping_and_a_zero_fraction_change_nothing() {
        for text in ["1200", " +1,200 ", "1 200", "1'200", "1200.0", "1,200.00"] {
            assert_eq!(typed(text), Ok(1200), "{text}");
        }
        assert_eq!(parse("−1.200,00", Grouping::Point), Ok(-1200));
    }

    #[test]
    fn what_could_be_misread_is_refused() {
        for text in ["", "-", "1.5", "1.200", "5.000", "1,20", "1234,567", "1.2E+06", "12k", "1000000000001"]
        {
            assert!(typed(text).is_err(), "{text}");
        }
        assert!(parse("1,200", Grouping::Point).is_err());
    }
}
