//! How long a server asks to be left alone.

use std::time::Duration;

use ureq::http::HeaderMap;

/// The header holds a number of seconds or a date.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get("retry-after")?.to_str().ok()?.trim();
    if let Ok(seconds) = text.parse() {
        return Some(Duration::from_secs(seconds));
    }
    let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
    date.duration_since(jiff::Timestamp::now()).try_into().ok()
}
