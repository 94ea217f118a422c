//! Following a secret that has lost its mark through the functions that respell it or cut it up.

use terrane_value::{Marks, Value};

use crate::{CONSOLE_INPUT, CallError, CallSite, SECRETS};

/// The argument whose secret a function's result may give away without holding its text.
fn subject<'a>(name: &str, arguments: &'a [Value]) -> Option<&'a Value> {
    match name {
        "base64decode" | "base64encode" | "base64gunzip" | "jsondecode" | "lower" | "replace" | "strrev" | "substr"
        | "textdecodebase64" | "textencodebase64" | "title" | "trim" | "trimprefix" | "trimsuffix" | "upper"
        | "yamldecode" | "csvdecode" => arguments.first(),
        "regex" | "regexall" | "split" => arguments.get(1),
        _ => None,
    }
}

/// Does for a secret that has lost its mark what the mark would have done.
pub(super) fn traced_call(
    name: &str,
    site: &CallSite<'_>,
    arguments: Vec<Value>,
    call: impl FnOnce(Vec<Value>) -> Result<Value, CallError>,
) -> Result<Value, CallError> {
    let unmarked = subject(name, &arguments).filter(|subject| !subject.has_marks());
    let text = unmarked.and_then(Value::as_str).inspect(|_| site.trail.note_search());
    let Some(copy) = text.filter(|text| SECRETS.is_in_text(text)) else {
        return call(arguments);
    };
    let is_whole = SECRETS.is_whole(copy);
    let result = call(arguments)?;
    // The secret came through a larger text intact, and will be found where it is.
    if !is_whole && SECRETS.is_in(&result) {
        return Ok(result);
    }
    // A mark hides even one character, and here there is no plan for it to change.
    if site.span.file().name() == CONSOLE_INPUT {
        return Ok(result.with_marks(Marks::SENSITIVE));
    }
    // These also take a host or a scheme out of a connection string, so an ordinary word that they give is no secret.
    let is_cut = matches!(name, "regex" | "regexall" | "split");
    if is_cut || !result.children().is_empty() {
        SECRETS.learn_derived(&result);
    } else if !SECRETS.is_in(&result) {
        SECRETS.learn(&result);
    }
    Ok(result)
}
