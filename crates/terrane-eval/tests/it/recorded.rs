//! Every line of `conformance/expressions`, or of the folder that `EXPRESSIONS` names, with no engine around it.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value as Json, json};
use terrane_value::{Notation, Number, Value, json::encode_plain};

use crate::Fixture;

#[test]
fn results_are_those_recorded_from_the_peers() {
    let recorded = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../conformance/expressions");
    let folder = std::env::var_os("EXPRESSIONS").map_or(recorded, PathBuf::from);
    let empty = tempfile::tempdir().unwrap();
    let mut fixture = Fixture::planning(empty.path());
    fixture.context.classic = true;
    let (mut count, mut faults) = (0, Vec::new());
    for file in folder.read_dir().unwrap() {
        let text = std::fs::read_to_string(file.unwrap().path()).unwrap();
        for row in text.lines().map(|line| serde_json::from_str::<Json>(line).unwrap()) {
            let source = row["expr"].as_str().unwrap();
            // Provider functions need an engine.
            if source.contains("provider::") {
                continue;
            }
            let result = fixture.evaluate(source);
            let got = result.as_ref().map_or(json!({"error": true}), |value| observed(&value.unmarked_deep()));
            if !row["accept"].as_array().unwrap().contains(&got) {
                let why = result.err().map(|errors| errors[0].detail.clone()).unwrap_or_default();
                faults.push(format!("{source}\n  want {}\n  got  {got} {why}", row["accept"]));
            }
            count += 1;
        }
    }
    assert!(count > 0 && faults.is_empty(), "{} of {count} differ:\n{}", faults.len(), faults.join("\n"));
}

/// The value as the harness sees it in a plan.
fn observed(value: &Value) -> Json {
    match unknown_parts(value) {
        Some(unknown) => json!({"value": known_parts(value), "unknown": unknown}),
        None if value.is_null() => json!({"value": null}),
        None => json!({"value": known_parts(value), "type": value.ty()}),
    }
}

fn keyed_children(value: &Value) -> impl Iterator<Item = (String, &Value)> {
    let key = |index: usize| value.as_entries().map_or(index.to_string(), |entries| entries.keys()[index].to_string());
    value.children().iter().enumerate().map(move |(index, child)| (key(index), child))
}

fn unknown_parts(value: &Value) -> Option<Json> {
    let parts = keyed_children(value).filter_map(|(key, child)| Some((key, unknown_parts(child)?)));
    value.has_unknown().then(|| if value.is_unknown() { true.into() } else { parts.collect::<Map<_, _>>().into() })
}

fn known_parts(value: &Value) -> Json {
    match value.as_number() {
        _ if value.as_slice().is_some() => value.children().iter().map(known_parts).collect(),
        _ if value.as_entries().is_some() => {
            let known = keyed_children(value).filter(|(_, child)| child.is_known());
            known.map(|(key, child)| (key, known_parts(child))).collect::<Map<_, _>>().into()
        }
        Some(number) if number.is_zero() => 0.into(),
        Some(number) if !number.is_integer() && !number.is_infinite() => fraction(number).into(),
        _ => encode_plain(value).map_or(Json::Null, |text| serde_json::from_str(&text).expect("it is JSON")),
    }
}

/// Thirty digits, as Python's `Decimal` writes them.
fn fraction(number: &Number) -> String {
    let reread = |text: String| text.parse::<Number>().expect("it is a number");
    let rounded = reread(reread(number.to_string()).format(Notation::Scientific, Some(29)));
    let scientific = rounded.format(Notation::Scientific, None);
    let (digits, exponent) = scientific.split_once('e').expect("it has an exponent");
    match exponent.parse::<i32>().expect("it is whole") {
        exponent if exponent < -6 || rounded.is_integer() && rounded.to_string().ends_with('0') => {
            format!("#{digits}E{exponent:+}")
        }
        _ => format!("#{rounded}"),
    }
}
