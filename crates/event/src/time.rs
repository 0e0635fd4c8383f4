//! When a view happened.

use jiff::Timestamp;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

use crate::Millis;

/// How far an event's clock may run ahead of its record's.
pub(crate) const MAX_LEAD: Millis = 5 * 60 * 1000;

/// Late in the year 9999, so that every time has a date and sums of times cannot overflow.
pub(crate) const LATEST: Millis = 253_400_000_000_000;

/// What a time written as a number counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeUnit {
    /// Told by the number's size, which is right from 1973 to 5138.
    Auto,
    Seconds,
    Millis,
    Micros,
    Nanos,
}

impl TimeUnit {
    fn per_second(self, number: i64) -> i64 {
        match (self, number) {
            (Self::Seconds, _) | (Self::Auto, ..100_000_000_000) => 1,
            (Self::Millis, _) | (Self::Auto, ..100_000_000_000_000) => 1_000,
            (Self::Micros, _) | (Self::Auto, ..100_000_000_000_000_000) => 1_000_000,
            (Self::Nanos | Self::Auto, _) => 1_000_000_000,
        }
    }
}

/// Reads a number since 1970 or a date with a time of day. No zone means UTC.
pub fn parse_time(text: &str, unit: TimeUnit) -> Option<Millis> {
    let text = text.trim_ascii();
    let time = from_integer(text, unit).or_else(|| from_fraction(text, unit)).or_else(|| from_calendar(text));
    time.filter(|time| (0..=LATEST).contains(time))
}

fn from_integer(text: &str, unit: TimeUnit) -> Option<Millis> {
    let number: i64 = text.parse().ok()?;
    Some(match unit.per_second(number) {
        1 => number.saturating_mul(1_000),
        1_000 => number,
        per_second => number.div_euclid(per_second / 1_000),
    })
}

fn from_fraction(text: &str, unit: TimeUnit) -> Option<Millis> {
    let number = text.parse().ok().filter(|number: &f64| number.is_finite())?;
    // Rounding to microseconds first keeps 0.123 s from becoming 122.99 ms and then 122.
    let micros = (number * (1e6 / unit.per_second(number as i64) as f64)).round() as i64;
    Some(micros.div_euclid(1_000))
}

fn from_calendar(text: &str) -> Option<Millis> {
    /// Ruby's and Git's form of ISO 8601, and the form of web servers' logs.
    const LAYOUTS: [&str; 2] = ["%Y-%m-%d %H:%M:%S%.f %z", "%d/%b/%Y:%H:%M:%S %z"];

    let time = match Pieces::parse(text.strip_suffix(" UTC").unwrap_or(text)) {
        Ok(iso) => {
            // A named zone with no offset would need a database of zones; UTC would be a wrong guess.
            let offset =
                iso.to_numeric_offset().or(iso.time_zone_annotation().is_none().then_some(Offset::UTC))?;
            offset.to_timestamp(iso.date().to_datetime(iso.time()?)).ok()?
        }
        Err(_) => LAYOUTS
            .iter()
            .find_map(|layout| Timestamp::strptime(layout, text).ok())
            .or_else(|| jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok())?,
    };
    Some(time.as_millisecond())
}
