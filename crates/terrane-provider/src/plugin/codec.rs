//! Between terrane's values, paths and diagnostics and their forms on the wire.

use std::time::{Duration, SystemTime};

use terrane_base::{Code, Diagnostic, Severity};
use terrane_value::{Path, PathError, PathStep, Type, Value, json, msgpack};

use super::wire;
use crate::{Answer, DeferralReason, ProviderDiagnostic, Stored};

pub fn encode(value: &Value, ty: &Type) -> Result<wire::DynamicValue, PathError> {
    Ok(wire::DynamicValue { msgpack: msgpack::encode(value, ty)?, json: Vec::new() })
}

/// An absent value is null.
pub fn decode(value: Option<wire::DynamicValue>, ty: &Type) -> Result<Value, PathError> {
    match value {
        Some(value) if !value.msgpack.is_empty() => msgpack::decode(&value.msgpack, ty),
        Some(value) if !value.json.is_empty() => {
            json::decode(str::from_utf8(&value.json).map_err(|error| PathError::new(error.to_string()))?, ty)
        }
        _ => Ok(Value::null(ty.clone())),
    }
}

pub fn raw_state(stored: Stored<'_>) -> wire::RawState {
    match stored {
        Stored::Json(text) => wire::RawState { json: text.into(), ..Default::default() },
        Stored::Flatmap(entries) => wire::RawState { flatmap: entries.clone(), ..Default::default() },
    }
}

/// Stops at a step that makes no sense, which leaves a path to something that holds the place meant.
pub fn path(path: wire::AttributePath) -> Path {
    let step = |step: wire::PathStep| match (step.attribute, step.key, step.index) {
        (Some(name), ..) => Some(PathStep::Attribute(name.into())),
        (_, Some(key), _) => Some(PathStep::Key(key.into())),
        (.., index) => Some(PathStep::Index(index?.try_into().ok()?)),
    };
    path.steps.into_iter().map_while(step).collect()
}

pub fn diagnostic(raw: wire::Diagnostic) -> ProviderDiagnostic {
    const WARNING: i32 = 2;
    let severity = if raw.severity == WARNING { Severity::Warning } else { Severity::Error };
    let diagnostic = Diagnostic::new(severity, Code::Provider, raw.summary).detail(raw.detail);
    ProviderDiagnostic { diagnostic, path: raw.attribute.map(path).unwrap_or_default() }
}

/// What comes with a deferral is not decoded: it is only a guess.
pub fn answer<T, E>(deferred: Option<wire::Deferred>, now: impl FnOnce() -> Result<T, E>) -> Result<Answer<T>, E> {
    Ok(Answer::Deferred(match deferred.map(|deferred| deferred.reason) {
        None => return now().map(Answer::Now),
        Some(1) => DeferralReason::ResourceConfigUnknown,
        Some(2) => DeferralReason::ProviderConfigUnknown,
        Some(3) => DeferralReason::PrerequisiteAbsent,
        Some(_) => DeferralReason::Unstated,
    }))
}

/// None for a time before 1970, which is how Go's zero time, meaning never, arrives.
pub fn time(stamp: Option<wire::Timestamp>) -> Option<SystemTime> {
    let stamp = stamp?;
    let (seconds, nanos) = (stamp.seconds.try_into().ok()?, stamp.nanos.try_into().ok()?);
    SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(seconds))?.checked_add(Duration::from_nanos(nanos))
}
