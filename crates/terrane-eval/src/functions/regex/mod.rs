//! Functions that take a regular expression.

mod translate;

use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use regex::{Captures, Regex};
use rustc_hash::FxHashMap;

use super::prelude::*;

pub(super) fn functions() -> Vec<Function> {
    let parameters = || [string("pattern"), string("string")];
    vec![
        function("regex", parameters(), Type::Dynamic, first_match)
            .typed_by(match_type)
            .about("The first match of a regular expression, or its capture groups."),
        function("regexall", parameters(), Type::list(Type::Dynamic), all_matches)
            .typed_by(|call| match_type(call).map(Type::list))
            .about("Every match of a regular expression, or the capture groups of each."),
        function("replace", [string("str"), string("substr"), string("replace")], Type::String, replace)
            .about("Replaces each occurrence of a substring, or of a regular expression between slashes."),
    ]
}

struct Pattern {
    regex: Regex,
    /// The name, if any, of each capture group. Go lets names repeat.
    groups: Vec<Option<String>>,
}

impl Pattern {
    /// A module tends to use a few patterns many times, and compiling costs far more than matching.
    fn compile(source: &str, argument: usize) -> Outcome<Arc<Self>> {
        const MOST_KEPT: usize = 512;
        static COMPILED: LazyLock<Mutex<FxHashMap<String, Arc<Pattern>>>> = LazyLock::new(Mutex::default);
        if let Some(pattern) = COMPILED.lock().get(source) {
            return Ok(pattern.clone());
        }
        let (translated, groups) = translate::translate(source).map_err(|why| bad(argument, why))?;
        let regex = Regex::new(&translated).map_err(|error| {
            // The lines before the last quote the translation, which the user did not write.
            let text = error.to_string();
            let cause = text.lines().last().unwrap_or_default().trim_start_matches("error: ");
            bad(argument, format!("it is not a valid regular expression: {cause}"))
        })?;
        let pattern = Arc::new(Self { regex, groups });
        let mut compiled = COMPILED.lock();
        if compiled.len() == MOST_KEPT {
            compiled.clear();
        }
        compiled.insert(source.to_owned(), pattern.clone());
        Ok(pattern)
    }

    /// The whole match, a tuple of the unnamed groups, or an object of the named ones.
    fn result(&self, group: impl Fn(usize) -> Value) -> Outcome {
        let named: Vec<(&str, Value)> =
            (1..).zip(&self.groups).filter_map(|(index, name)| Some((name.as_deref()?, group(index)))).collect();
        match (self.groups.len(), named.len()) {
            (0, _) => Ok(group(0)),
            (count, 0) => Ok(Value::tuple((1..=count).map(group))),
            (count, names) if count == names => Ok(Value::object(named)),
            _ => Err(bad(0, "its capture groups must be all named or all unnamed")),
        }
    }

    fn captured(&self, captures: &Captures) -> Outcome {
        self.result(|index| captures.get(index).map_or(Value::null(Type::String), |found| found.as_str().into()))
    }

    /// Fills in `$1`, `${1}`, `$name`, `${name}` and `$$`.
    fn expand(&self, mut template: &str, captures: &Captures, out: &mut String) -> Outcome<()> {
        while let Some((literal, after)) = template.split_once('$') {
            out.push_str(literal);
            let inner = after.strip_prefix('{');
            let start = inner.unwrap_or(after);
            let (name, rest) =
                start.split_at(start.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(start.len()));
            let rest = match inner {
                _ if name.is_empty() => None,
                Some(_) => rest.strip_prefix('}'),
                None => Some(rest),
            };
            let Some(rest) = rest else {
                out.push('$');
                template = after.strip_prefix('$').unwrap_or(after);
                continue;
            };
            let has_leading_zero = name != "0" && name.starts_with('0');
            let found = match name.parse() {
                Ok(index) if !has_leading_zero => captures.get(index),
                _ => (1..)
                    .zip(&self.groups)
                    .filter(|(_, own)| own.as_deref() == Some(name))
                    .find_map(|(index, _)| captures.get(index)),
            };
            out.push_str(found.map_or("", |found| found.as_str()));
            room_for(out.len())?;
            template = rest;
        }
        out.push_str(template);
        room_for(out.len())
    }
}

fn match_type(call: &Call) -> Outcome<Type> {
    if call[0].is_unknown() {
        return Ok(Type::Dynamic);
    }
    Ok(Pattern::compile(call.str(0), 0)?.result(|_| Value::null(Type::String))?.ty().clone())
}

fn first_match(call: &Call) -> Outcome {
    let pattern = Pattern::compile(call.str(0), 0)?;
    pattern.captured(
        &pattern.regex.captures(call.str(1)).ok_or_else(|| failed("the pattern matches no part of the string"))?,
    )
}

fn all_matches(call: &Call) -> Outcome {
    let pattern = Pattern::compile(call.str(0), 0)?;
    let matches = pattern.regex.captures_iter(call.str(1)).map(|captures| pattern.captured(&captures));
    Ok(call.sequence(matches.collect::<Outcome<Vec<_>>>()?))
}

fn replace(call: &Call) -> Outcome {
    let text = call.str(0);
    let search = call.str(1);
    let replacement = call.str(2);
    let Some(source) = search.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) else {
        room_for(text.matches(search).count() * replacement.len())?;
        return Ok(text.replace(search, replacement).into());
    };
    let pattern = Pattern::compile(source, 1)?;
    let mut out = String::new();
    let mut done = 0;
    for captures in pattern.regex.captures_iter(text) {
        let found = captures.get_match();
        out += &text[done..found.start()];
        pattern.expand(replacement, &captures, &mut out)?;
        done = found.end();
    }
    Ok((out + &text[done..]).into())
}
