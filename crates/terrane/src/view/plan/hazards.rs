//! A plan's hazards, which come before all else in every view of it.

use serde_json::{Value as Json, json};
use terrane_base::plural;
use terrane_engine::{Hazard, Plan};
use terrane_eval::SECRETS;

use crate::cli::advice;
use crate::view::style::{Ink, Palette, inert, put};

/// How many hazards of one code a person is shown in full.
const SHOWN: usize = 10;

/// One text for each code that the plan has hazards of.
pub fn paragraphs(plan: &Plan, palette: Palette) -> Vec<String> {
    plan.hazards.chunk_by(|a, b| a.code == b.code).map(|hazards| paragraph(plan, hazards, palette)).collect()
}

fn paragraph(plan: &Plan, hazards: &[Hazard], palette: Palette) -> String {
    let code = hazards[0].code;
    let mut out = format!("{} {}\n", palette.paint(Ink::BoldRed, format_args!("Hazard [{code}]:")), code.summary());
    // Neighbours with the same way out share it.
    for alike in hazards[..hazards.len().min(SHOWN)].chunk_by(|a, b| a.ways_out == b.ways_out) {
        out.push('\n');
        for hazard in alike {
            let place = hazard.at.as_ref().map(|at| format!("{at}: ")).unwrap_or_default();
            indent(&mut out, &format!("{place}{}", hazard.explanation));
        }
        alike[0].ways_out.iter().for_each(|way| indent(&mut out, &advice::complete(way)));
    }
    if hazards.len() > SHOWN {
        put!(out, "\n  ... and {} more, which `terrane show -json` lists.\n", hazards.len() - SHOWN);
    }
    let unaccepted: Vec<_> = hazards.iter().filter(|hazard| !plan.hazards.is_accepted(hazard)).collect();
    match unaccepted[..] {
        [] => out.push_str("  This has been accepted with -accept.\n"),
        [only] => indent(&mut out, &format!("If it is meant, answer yes when asked, or give {}", only.flag())),
        _ => put!(out, "  If they are meant, answer yes when asked, or give -accept={code}\n"),
    }
    out
}

fn indent(out: &mut String, text: &str) {
    inert(text).lines().for_each(|line| put!(out, "  {line}\n"));
}

pub fn write(out: &mut String, plan: &Plan, palette: Palette) {
    paragraphs(plan, palette).iter().for_each(|paragraph| put!(out, "\n{paragraph}"));
}

/// The line that ends a plan, since its beginning may have scrolled away.
pub fn reminder(out: &mut String, plan: &Plan, palette: Palette) {
    let count = plan.hazards.unaccepted().count();
    if count > 0 {
        let text = format!("This plan has {}, shown at its top.", plural(count, "hazard"));
        put!(out, "\n{} An unattended apply will stop.\n", palette.paint(Ink::BoldRed, text));
    }
}

/// The hazards again, for the person who is about to accept them.
pub fn before_question(plan: &Plan, palette: Palette) -> String {
    let mut out = String::new();
    if plan.hazards.unaccepted().next().is_some() {
        write(&mut out, plan, palette);
    }
    out
}

pub fn to_json(hazard: &Hazard, plan: &Plan) -> Json {
    json!({
        "code": hazard.code.as_str(),
        "address": hazard.address,
        "summary": hazard.code.summary(),
        "explanation": SECRETS.hide(&hazard.explanation),
        "ways_out": hazard.ways_out.iter().map(|way| SECRETS.hide(&advice::complete(way)).into_owned()).collect::<Vec<_>>(),
        "place": hazard.at.as_ref().map(|at| json!({"file": at.file, "line": at.line})),
        "accepted": plan.hazards.is_accepted(hazard),
    })
}
