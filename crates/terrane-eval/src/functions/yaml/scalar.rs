//! Which value a YAML scalar stands for. The peers mix YAML 1.1's words for true and false with 1.2's numbers.

use terrane_value::{Number, Type, Value};

use super::super::encoding::decode_base64;
use super::super::time::Time;

pub(super) const STANDARD_TAG: &str = "tag:yaml.org,2002:";

pub(super) fn resolve(text: &str, tag: Option<&str>, quoted: bool) -> Result<Value, &'static str> {
    let supported = |name: &&str| matches!(*name, "str" | "binary" | "bool" | "int" | "float" | "null" | "timestamp");
    let tag = tag
        .map(|tag| tag.strip_prefix(STANDARD_TAG).filter(supported).ok_or("a value has an unsupported tag"))
        .transpose()?;
    // The peers guess at a type only for text that starts like one, and only then do quotes outrank a tag.
    let may_be_typed = text.chars().next().is_none_or(|first| "+-.0123456789yYnNtTfFoO~".contains(first));
    if may_be_typed && !matches!(tag, Some("str" | "binary")) {
        if quoted {
            return Ok(text.into());
        }
        if tag.is_none() && matches!(text, ".nan" | ".NaN" | ".NAN") {
            return Err("there is a NaN, which is not a supported number");
        }
        let time = || if matches!(tag, None | Some("timestamp")) { timestamp(text) } else { None };
        if let Some(value) = keyword(text).or_else(time).or_else(|| number(text)) {
            return Ok(value);
        }
        if text
            .strip_prefix("0x")
            .is_some_and(|digits| digits.len() > 15 && digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
        {
            return Err("a hexadecimal number has more than 64 bits; if it is meant as text, put it in quotes");
        }
    }
    match tag {
        None | Some("str") => Some(text.into()),
        Some("binary") => decode_base64(text).map(|_| text.into()),
        Some("int" | "float") => number(&text.replace('_', "")),
        Some("null") => Some(Value::null(Type::Dynamic)),
        Some(_) => None,
    }
    .ok_or("a value does not suit its tag")
}

fn keyword(text: &str) -> Option<Value> {
    Some(match text {
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => false.into(),
        "" | "~" | "null" | "Null" | "NULL" => Value::null(Type::Dynamic),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Number::infinity(false).into(),
        "-.inf" | "-.Inf" | "-.INF" => Number::infinity(true).into(),
        _ => return None,
    })
}

fn number(text: &str) -> Option<Value> {
    let in_base = |prefix, base| {
        let digits = text.strip_prefix(prefix).filter(|digits: &&str| !digits.starts_with('+'))?;
        u64::from_str_radix(digits, base).ok().map(Number::from)
    };
    let decimal = || if text.contains(['p', 'P', 'n']) { None } else { text.parse().ok() };
    in_base("0x", 16).or_else(|| in_base("0o", 8)).or_else(decimal).map(Value::from)
}

/// A date, with a time after `T` and then a zone, or after a space and with none. Fields may have one digit.
fn timestamp(text: &str) -> Option<Value> {
    let padded = |text: &str, separator| {
        text.split(separator).map(|field| format!("{field:0>2}")).collect::<Vec<_>>().join(separator)
    };
    let (date, clock) = match (text.split_once(['T', 't']), text.split_once(' ')) {
        (Some((date, clock)), _) => (date, clock.to_owned()),
        (_, Some((date, clock))) => (date, format!("{}Z", clock.trim_start_matches(' '))),
        _ => (text, "0:0:0Z".to_owned()),
    };
    let (clock, rest) = clock.split_at(clock.find(['.', 'Z', '+', '-'])?);
    Time::parse(&format!("{}T{}{rest}", padded(date, "-"), padded(clock, ":")))?.text_after(0).map(Value::from)
}
