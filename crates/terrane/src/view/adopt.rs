//! What `adopt` found. For people, all but the `import` blocks is a comment, so that the output is a valid file.

use serde_json::{Value as Json, json};
use terrane_analysis::{Found, ImportKey, Lookup, Obstacle};
use terrane_base::addr::InstanceAddr;
use terrane_base::plural;
use terrane_engine::Change;
use terrane_eval::SECRETS;
use terrane_provider::Providers;
use terrane_unstick::adopt::Adoption;
use terrane_value::{Value, json};

use super::plan::change;
use super::style::{Palette, inert_line};

const DEFERRED: &str = "it is deferred, so its instances are not planned yet";
const NOT_CREATED: &str =
    "its create is in doubt, but the plan has no create at that address that an import could replace";

/// At most this many addresses are listed on one line.
const LISTED: usize = 3;

pub fn render(adoption: &Adoption, blocks: &str, providers: &dyn Providers) -> String {
    let lookups = || adoption.lookups.iter();
    let refused = lookups().filter_map(|(addr, lookup)| refusal(addr, lookup, providers));
    let absent = lookups().filter(|(_, lookup)| matches!(lookup, Lookup::Absent));
    let absent: Vec<_> = absent.map(|(addr, _)| label(adoption, addr)).collect();
    let mut notes: Vec<_> = refused.collect();
    notes.extend(list("These do not exist, so an apply creates them:", &absent));
    notes.extend(list(
        "These could not be looked up. If one exists, write its import block by hand:",
        &obstacles(adoption),
    ));
    notes.push(summary(adoption));
    let comment = |note: &String| note.lines().map(|line| format!("# {line}").trim_end().to_owned() + "\n").collect();
    let blocks = Some(blocks.to_owned()).filter(|blocks| !blocks.is_empty());
    blocks.into_iter().chain(notes.iter().map(comment)).collect::<Vec<String>>().join("\n")
}

/// A line for each object that went straight into the state, in the place of the blocks.
pub fn taken(adoption: &Adoption) -> String {
    let line = |addr| {
        let key = key(adoption.lookups.get(addr)?)?;
        Some(format!("# {}\n", inert_line(&format!("{addr} is now in the state, as {key}."))))
    };
    adoption.adopted().filter_map(line).collect()
}

fn label(adoption: &Adoption, addr: &InstanceAddr) -> String {
    format!("{addr}{}", if adoption.in_doubt.contains(addr) { " (in doubt)" } else { "" })
}

fn list(heading: &str, items: &[String]) -> Option<String> {
    if items.is_empty() {
        return None;
    }
    let lines: String = items.iter().map(|item| format!("\n  {}", inert_line(item))).collect();
    Some(format!("{heading}{lines}"))
}

/// A line for each create that could not be looked up. Instances of a block with the same reason share one.
fn obstacles(adoption: &Adoption) -> Vec<String> {
    let impossible = adoption.lookups.iter().filter_map(|(addr, lookup)| match lookup {
        Lookup::Impossible(obstacle) => Some((addr, obstacle)),
        _ => None,
    });
    let impossible: Vec<_> = impossible.collect();
    let alike =
        impossible.chunk_by(|a, b| a.0.block() == b.0.block() && a.1 == b.1 && !adoption.in_doubt.contains(b.0));
    let mut lines = Vec::new();
    for run in alike {
        let labels: Vec<_> = run.iter().take(LISTED).map(|(addr, _)| label(adoption, addr)).collect();
        let more = if run.len() > LISTED { format!(" and {} more", run.len() - LISTED) } else { String::new() };
        lines.push(format!("{}{more}: {}", labels.join(", "), run[0].1));
    }
    lines.extend(adoption.deferred.iter().map(|block| format!("{block}: {DEFERRED}")));
    lines.extend(stranded(adoption).map(|addr| format!("{addr}: {NOT_CREATED}")));
    lines
}

fn stranded(adoption: &Adoption) -> impl Iterator<Item = &InstanceAddr> {
    adoption.in_doubt.iter().filter(|addr| !adoption.lookups.contains_key(addr))
}

/// Why an object that exists is not adopted, and what to do about it.
fn refusal(addr: &InstanceAddr, lookup: &Lookup, providers: &dyn Providers) -> Option<String> {
    let (key, reason) = (key(lookup)?, reason(lookup)?);
    let mut text = inert_line(&format!("{addr} exists as {key}, but {reason}")).into_owned();
    match lookup {
        Lookup::Differs(Found { change, .. }) => {
            text.push_str(":\n");
            change::body(&mut text, change, None, providers, Palette { color: false });
            text.push_str("Change the block to match");
            text.push_str(if change.action.is_replace() {
                "."
            } else {
                ", or take the object as it is with -allow-updates."
            });
        }
        Lookup::Managed { .. } => {
            text.push_str(".\nChange its name or, if the block was only renamed, run `terrane fix moves`.")
        }
        _ => text.push_str(".\nGive one of them another name."),
    }
    Some(text)
}

fn reason(lookup: &Lookup) -> Option<String> {
    Some(match lookup {
        Lookup::Adopted(_) | Lookup::Absent => return None,
        Lookup::Differs(found) if found.change.action.is_replace() => "an apply would replace it".to_owned(),
        Lookup::Differs(_) => "an apply would change it".to_owned(),
        Lookup::Managed { by, .. } => format!("that is the object at {by}"),
        Lookup::Contested { with, .. } => format!("{with} names the same object"),
        Lookup::Impossible(obstacle) => obstacle.to_string(),
    })
}

fn key(lookup: &Lookup) -> Option<&ImportKey> {
    match lookup {
        Lookup::Managed { key, .. } | Lookup::Contested { key, .. } => Some(key),
        _ => lookup.found().map(|found| &found.key),
    }
}

fn outcome(lookup: &Lookup) -> &'static str {
    match lookup {
        Lookup::Adopted(_) => "adopt",
        Lookup::Differs(_) => "differs",
        Lookup::Managed { .. } => "managed_elsewhere",
        Lookup::Contested { .. } => "contested",
        Lookup::Absent => "absent",
        Lookup::Impossible(Obstacle::Failed(_)) => "failed",
        Lookup::Impossible(_) => "not_looked_up",
    }
}

fn summary(adoption: &Adoption) -> String {
    let count = |test: fn(&Lookup) -> bool| adoption.lookups.values().filter(|lookup| test(lookup)).count();
    let adopted = count(|it| matches!(it, Lookup::Adopted(_)));
    match adoption.lookups.len() {
        0 => "The plan has no create to look up.".to_owned(),
        all => format!(
            "Of {}: {adopted} to import, {} declined, {} absent, {} not looked up.",
            plural(all, "planned create"),
            count(|it| key(it).is_some()) - adopted,
            count(|it| matches!(it, Lookup::Absent)),
            count(|it| matches!(it, Lookup::Impossible(_))),
        ),
    }
}

pub fn to_json(adoption: &Adoption) -> Vec<Json> {
    let looked_up = adoption.lookups.iter().map(|(addr, lookup)| {
        let mut entry =
            json!({"address": addr, "outcome": outcome(lookup), "in_doubt": adoption.in_doubt.contains(addr)});
        match key(lookup) {
            Some(ImportKey::Id(id)) => entry["id"] = json!(SECRETS.hide(id)),
            Some(ImportKey::Identity(identity)) => entry["identity"] = plain(identity).unwrap_or_default(),
            None => {}
        }
        if let Some(reason) = reason(lookup) {
            entry["reason"] = json!(SECRETS.hide(&reason));
        }
        if let Some(found) = lookup.found() {
            entry["differences"] = found.differences.iter().map(|name| difference(name, &found.change)).collect();
        }
        entry
    });
    let unplanned = |address: String, reason, in_doubt| json!({"address": address, "outcome": "not_looked_up", "in_doubt": in_doubt, "reason": reason});
    let deferred = adoption.deferred.iter().map(|block| unplanned(block.to_string(), DEFERRED, false));
    looked_up
        .chain(deferred)
        .chain(stranded(adoption).map(|addr| unplanned(addr.to_string(), NOT_CREATED, true)))
        .collect()
}

/// Neither value is given if one is sensitive, and `after` is left out if it is not known.
fn difference(name: &str, change: &Change) -> Json {
    let values = [("before", change.before.get(name)), ("after", change.after.get(name))];
    let sensitive = values.iter().any(|(_, value)| value.is_some_and(|it| it.has_marks() || SECRETS.is_in(it)));
    let replaces = change
        .replace_paths
        .iter()
        .any(|path| path.first().and_then(|step| step.name()).is_some_and(|it| **it == *name));
    let mut entry = json!({"attribute": name, "sensitive": sensitive, "forces_replacement": replaces});
    if sensitive {
        return entry;
    }
    for (side, value) in values {
        if let Some(value) = value.and_then(plain) {
            entry[side] = value;
        }
    }
    entry
}

fn plain(value: &Value) -> Option<Json> {
    serde_json::from_str(&json::encode_plain(value).ok()?).ok()
}
