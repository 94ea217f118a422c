//! A run's profile, for people and as JSON.

use std::time::Duration;

use serde_json::{Value as Json, json};
use terrane_base::plural;

use super::style::{Ink, Palette, inert_line, put};
use crate::profile::{Share, Summary, Walk};

/// The most rows in a table for people.
const ROWS: usize = 15;
/// A saving that is less than this part of the run is within the error of its estimate.
const NEGLIGIBLE_SHARE: u32 = 50;

pub fn render(summary: &Summary, palette: Palette) -> String {
    let mut out = format!("\n{}\n", palette.paint(Ink::Bold, format_args!("Profile: {} in all", time(summary.total))));
    let mut table = |title: &str, rows: &[Share], remark: &dyn Fn(&Share) -> String| {
        if rows.is_empty() {
            return;
        }
        put!(out, "\n{}\n", palette.paint(Ink::Bold, title));
        // The longest rows, in their own order.
        let mut shown: Vec<usize> = (0..rows.len()).collect();
        shown.sort_by_key(|&row| std::cmp::Reverse(rows[row].time));
        shown.truncate(ROWS);
        shown.sort_unstable();
        for row in shown.iter().map(|&row| &rows[row]) {
            let remark = palette.paint(Ink::Grey, remark(row));
            put!(out, "  {:>9}  {}  {remark}\n", time(row.time), inert_line(&row.name));
        }
        if rows.len() > ROWS {
            put!(out, "  {:>9}  and {} shorter\n", "", rows.len() - ROWS);
        }
    };
    let part = |row: &Share| format!("({:.0}%)", 100.0 * row.time.div_duration_f64(summary.total));
    let calls = |row: &Share| format!("({})", plural(row.count, "call"));
    let actions = |row: &Share| format!("({})", row.actions.join(", "));
    table("By phase", &summary.phases, &part);
    table("By provider, adding up calls that ran side by side", &summary.providers, &calls);
    table("By resource type", &summary.types, &calls);
    table("Slowest instances", &summary.instances, &actions);
    for walk in &summary.walks {
        let title = format!(
            "Critical path of the {}: {} of {}, with no call running for {}",
            walk.name,
            time(path_time(walk)),
            time(walk.time),
            time(walk.time.saturating_sub(walk.busy))
        );
        table(&title, &walk.critical_path, &actions);
    }

    let negligible = summary.total / NEGLIGIBLE_SHARE;
    put!(out, "\n{}\n", palette.paint(Ink::Bold, "What would help"));
    let now = summary.parallelism;
    match summary.wider {
        Some((wider, saving)) if saving > negligible => {
            put!(
                out,
                "  -parallelism={wider} would save up to {}, if the providers and their APIs keep up.\n",
                time(saving)
            );
        }
        Some(_) => put!(
            out,
            "  A -parallelism above {now} would save next to nothing: the calls are short, or few had to queue.\n"
        ),
        None => put!(out, "  A -parallelism above {now} would save nothing: that limit held no calls back.\n"),
    }
    match summary.unrefreshed {
        Some(saving) => {
            put!(out, "  -refresh=false would save about {}, and would miss drift.\n", time(saving));
            put!(
                out,
                "  -minimal-refresh would save most of that, and would still read what the changes are built on.\n"
            );
        }
        None => put!(out, "  -refresh=false would save nothing: no object was refreshed.\n"),
    }
    out
}

pub fn to_json(summary: &Summary) -> Json {
    let shares = |shares: &[Share]| -> Json {
        let share = |it: &Share| json!({"name": it.name, "seconds": it.time.as_secs_f64(), "count": it.count, "actions": it.actions});
        shares.iter().map(share).collect()
    };
    let walk = |walk: &Walk| {
        json!({
            "phase": walk.name,
            "seconds": walk.time.as_secs_f64(),
            "busy_seconds": walk.busy.as_secs_f64(),
            "critical_path": shares(&walk.critical_path),
        })
    };
    json!({
        "seconds": summary.total.as_secs_f64(),
        "phases": shares(&summary.phases),
        "providers": shares(&summary.providers),
        "resource_types": shares(&summary.types),
        "slowest": shares(&summary.instances),
        "walks": summary.walks.iter().map(walk).collect::<Json>(),
        "savings": {
            "parallelism": summary.wider.map(|(wider, saving)| json!({"value": wider, "seconds": saving.as_secs_f64()})),
            "refresh": summary.unrefreshed.map(|saving| json!({"seconds": saving.as_secs_f64()})),
        },
    })
}

fn path_time(walk: &Walk) -> Duration {
    walk.critical_path.iter().map(|step| step.time).sum()
}

pub fn time(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds @ ..1.0 => format!("{:.1} ms", seconds * 1000.0),
        seconds => format!("{seconds:.2} s"),
    }
}
