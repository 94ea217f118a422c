//! A timeline in the JSON form of the Trace Event format, which Perfetto opens: a row of phases, and one for each thread.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::ops::Range;
use std::time::Duration;

use serde_json::{Value as Json, json};
use terrane_base::{Code, Diagnostic};

use super::timeline::Timeline;

const OPENING: &str = r#"{"displayTimeUnit":"ms","traceEvents":["#;

pub fn create(path: &str) -> Result<File, Diagnostic> {
    let failed = |cause: &dyn std::fmt::Display| {
        Diagnostic::error(Code::TraceUnwritable, "Failed to write the trace")
            .detail(format!("{path}: {cause}."))
            .help("Give -profile another name, such as trace.json.")
    };
    if terrane_project::is_state_or_configuration(path) {
        return Err(failed(&"that is the name of a state or configuration file"));
    }
    if holds_something_else(path) {
        return Err(failed(&"the file exists, and is not a trace"));
    }
    File::create(path).map_err(|error| failed(&error))
}

fn holds_something_else(path: &str) -> bool {
    let mut opening = [0; OPENING.len()];
    std::fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() > 0)
        && (File::open(path).and_then(|mut file| file.read_exact(&mut opening)).is_err()
            || opening != OPENING.as_bytes())
}

pub fn write(file: impl Write, timeline: &Timeline) -> io::Result<()> {
    let calls = || timeline.stages.iter().flat_map(|stage| &stage.calls);
    let lanes = calls().map(|call| call.lane + 1).max().unwrap_or(0);
    let rows = (0..=lanes).map(|row| {
        let name = if row == 0 { "phases".to_owned() } else { format!("thread {row}") };
        json!({"ph": "M", "name": "thread_name", "pid": 1, "tid": row + 1, "args": {"name": name}})
    });
    let phases = timeline.stages.iter().map(|stage| slice(stage.name, "phase", 0, &stage.time));
    let calls =
        calls().map(|call| slice(&format!("{} {}", call.action, call.subject), call.action, call.lane + 1, &call.time));

    let mut out = BufWriter::new(file);
    let process = json!({"ph": "M", "name": "process_name", "pid": 1, "args": {"name": "terrane"}});
    write!(out, "{OPENING}\n{process}")?;
    rows.chain(phases).chain(calls).try_for_each(|event| write!(out, ",\n{event}"))?;
    writeln!(out, "\n]}}")?;
    out.flush()
}

/// Both ends are rounded down to microseconds, so slices that nest or touch still do.
fn slice(name: &str, category: &str, row: usize, time: &Range<Duration>) -> Json {
    let [start, end] = [time.start, time.end].map(|moment| u64::try_from(moment.as_micros()).unwrap_or(u64::MAX));
    json!({"ph": "X", "name": name, "cat": category, "pid": 1, "tid": row + 1, "ts": start, "dur": end - start})
}
