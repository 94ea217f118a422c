//! Functions on RFC 3339 timestamps.

use jiff::civil::DateTime;
use jiff::{SignedDuration, Timestamp};
use terrane_value::Origin;

use super::prelude::*;

pub(super) fn functions() -> Vec<Function> {
    vec![
        function("formatdate", [string("format"), string("time")], Type::String, formatdate)
            .about("Writes a timestamp in another format, such as `YYYY-MM-DD`."),
        function("plantimestamp", [], Type::String, plantimestamp).about("The time at which the plan was made."),
        function("timeadd", [string("timestamp"), string("duration")], Type::String, timeadd)
            .maybe_null()
            .about("Adds a duration, such as `1h30m`, to a timestamp."),
        function("timecmp", [string("timestamp_a"), string("timestamp_b")], Type::Number, timecmp)
            .about("-1, 0 or 1, as the first timestamp is before, at or after the second."),
        function("timestamp", [], Type::String, |_| Ok(Timestamp::now().strftime("%FT%TZ").to_string().into()))
            .impure()
            .about("The current time, in UTC."),
    ]
}

pub(super) struct Time {
    local: DateTime,
    offset_minutes: i64,
}

impl Time {
    fn argument(call: &Call, index: usize) -> Outcome<Self> {
        Self::parse(call.str(index))
            .ok_or_else(|| bad(index, "it must be a real time in RFC 3339 form, such as `2006-01-02T15:04:05Z`"))
    }

    pub fn parse(text: &str) -> Option<Self> {
        let fits = |text: &str, shape: &str| {
            text.len() == shape.len()
                && text.bytes().zip(shape.bytes()).all(|(a, b)| a == b || (b == b'0' && a.is_ascii_digit()))
        };
        let (clock, rest) =
            text.split_at_checked(19).filter(|(clock, _)| fits(clock, "0000-00-00T00:00:00") && &clock[17..] < "60")?;
        let (fraction, zone) = rest.split_at(rest.find(['Z', '+', '-'])?);
        if !fraction
            .strip_prefix('.')
            .map_or(fraction.is_empty(), |digits| digits.bytes().all(|byte| byte.is_ascii_digit()))
        {
            return None;
        }
        let offset_minutes = match zone.split_at(1) {
            ("Z", "") => 0,
            (sign @ ("+" | "-"), offset) if fits(offset, "00:00") && &offset[..2] < "24" && &offset[3..] < "60" => {
                (offset[..2].parse::<i64>().ok()? * 60 + offset[3..].parse::<i64>().ok()?)
                    * if sign == "-" { -1 } else { 1 }
            }
            _ => return None,
        };
        // Digits past nanoseconds are dropped.
        Some(Self { local: text[..clock.len() + fraction.len().min(10)].parse().ok()?, offset_minutes })
    }

    /// The time so much later, in RFC 3339 form with whole seconds.
    pub fn text_after(&self, nanoseconds: i64) -> Option<String> {
        // The calendar repeats every 400 years, and `jiff` stops at the year 9999.
        let earlier = self.local.with().year(self.local.year() - 400).build().ok()?;
        let sum = earlier.checked_add(SignedDuration::from_nanos(nanoseconds)).ok()?;
        let year = sum.year() + 400;
        let rest = sum.strftime("-%m-%dT%T");
        Some(format!("{}{:04}{rest}{}", if year < 0 { "-" } else { "" }, year.abs(), self.zone(":", Some("Z"))))
    }

    /// The offset from UTC, or `utc` if there is none and that is given.
    fn zone(&self, separator: &str, utc: Option<&str>) -> String {
        if self.offset_minutes == 0
            && let Some(utc) = utc
        {
            return utc.to_owned();
        }
        let sign = if self.offset_minutes < 0 { '-' } else { '+' };
        let minutes = self.offset_minutes.abs();
        format!("{sign}{:02}{separator}{:02}", minutes / 60, minutes % 60)
    }

    /// What a run of one letter stands for in `formatdate`.
    fn field(&self, letter: char, count: usize) -> Option<String> {
        let directive = match (letter, count) {
            ('Y', 2) => return Some(format!("{:02}", self.local.year() % 100)),
            ('Y', 4) => "%Y",
            ('M', 1..=4) => ["%-m", "%m", "%b", "%B"][count - 1],
            ('D', 1..=2) => ["%-d", "%d"][count - 1],
            ('E', 3..=4) => ["%a", "%A"][count - 3],
            ('h', 1..=2) => ["%-H", "%H"][count - 1],
            ('H', 1..=2) => ["%-I", "%I"][count - 1],
            ('m', 1..=2) => ["%-M", "%M"][count - 1],
            ('s', 1..=2) => ["%-S", "%S"][count - 1],
            ('A', 2) => "%p",
            ('a', 2) => "%P",
            ('Z', 1) => return Some(self.zone(":", Some("Z"))),
            ('Z', 3) => return Some(self.zone("", Some("UTC"))),
            ('Z', 4) => return Some(self.zone("", None)),
            ('Z', 5) => return Some(self.zone(":", None)),
            _ => return None,
        };
        Some(self.local.strftime(directive).to_string())
    }
}

fn plantimestamp(call: &Call) -> Outcome {
    let origin = || Origin::Impure { function: "plantimestamp".into(), span: call.site.span.clone() };
    Ok(call.context().plan_timestamp.map_or_else(|| Value::unknown_from(Type::String, origin().into()), Value::from))
}

fn formatdate(call: &Call) -> Outcome {
    let time = Time::argument(call, 1)?;
    let mut out = String::new();
    let mut quoted = false;
    let mut chars = call.str(0).chars().peekable();
    while let Some(c) = chars.next() {
        if c == '\'' {
            match chars.next_if_eq(&'\'') {
                Some(doubled) => out.push(doubled),
                None => quoted = !quoted,
            }
        } else if quoted || !c.is_ascii_alphabetic() {
            out.push(c);
        } else {
            let count = 1 + std::iter::from_fn(|| chars.next_if_eq(&c)).count();
            let unknown = || {
                bad(
                    0,
                    format!(
                        "`{}` is not a date field; put literal letters in single quotes",
                        c.to_string().repeat(count)
                    ),
                )
            };
            out += &time.field(c, count).ok_or_else(unknown)?;
        }
    }
    if quoted { Err(bad(0, "it has a `'` that is not closed")) } else { Ok(out.into()) }
}

fn timeadd(call: &Call) -> Outcome {
    let time = Time::argument(call, 0)?;
    let sum = parse_duration(call.str(1)).and_then(|nanoseconds| time.text_after(nanoseconds));
    sum.map(Value::from).ok_or_else(|| {
        bad(1, "it must be numbers with the units ns, us, ms, s, m or h, such as `1h30m`, and under 292 years")
    })
}

fn timecmp(call: &Call) -> Outcome {
    // Here alone, the peers take a decimal comma and an hour of one digit.
    let lenient = |index| {
        let text = call.str(index).replace(',', ".");
        Time::parse(&text)
            .or_else(|| Time::parse(&text.replace('T', "T0")))
            .map_or_else(|| Time::argument(call, index), Ok)
    };
    let a = lenient(0)?;
    let b = lenient(1)?;
    let apart = a.local.duration_since(b.local) - SignedDuration::from_mins(a.offset_minutes - b.offset_minutes);
    Ok(i64::from(apart.signum()).into())
}

/// A duration in Go's syntax, in nanoseconds.
fn parse_duration(text: &str) -> Option<i64> {
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Some(0);
    }
    let in_number = |c: char| c.is_ascii_digit() || c == '.';
    let mut total = 0i128;
    loop {
        let (number, after) = rest.split_at(rest.find(|c| !in_number(c))?);
        let unit;
        (unit, rest) = after.split_at(after.find(in_number).unwrap_or(after.len()));
        let unit: i64 = match unit {
            "ns" => 1,
            "us" | "µs" | "μs" => 1_000,
            "ms" => 1_000_000,
            "s" => 1_000_000_000,
            "m" => 60_000_000_000,
            "h" => 3_600_000_000_000,
            _ => return None,
        };
        number.parse::<f64>().ok()?;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let fraction = &fraction[..fraction.len().min(18)];
        let integer = |digits: &str| if digits.is_empty() { Some(0) } else { digits.parse::<u64>().ok() };
        let part = integer(fraction)? as f64 * (unit as f64 / 10f64.powi(fraction.len() as i32));
        total = total.checked_add(i128::from(integer(whole)?) * i128::from(unit) + part as i128)?;
        if rest.is_empty() {
            return (if text.starts_with('-') { -total } else { total }).try_into().ok();
        }
    }
}
