//! A plan as one self-contained page, for review.
//!
//! The page's script builds it from one JSON document, and sets only text, never markup. The diffs in that document are
//! the human plan's, so the page hides what that hides. A content policy allows no other script and no request.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde::Serialize;
use sha2::{Digest, Sha256};
use terrane_analysis::Chain;
use terrane_base::Diagnostic;
use terrane_base::addr::BlockAddr;
use terrane_engine::{Action, Cause, Change, Deferred, Draft, Owner};
use terrane_provider::Providers;

use super::diagnostics::DiagnosticStyle;
use super::graph::{self, Dependencies};
use super::plan::{self, change, deferred, drift, hazards};
use super::style::{Palette, inert, inert_line};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = concat!("\"use strict\";\n", include_str!("graph.js"), include_str!("page.js"));
const BODY: &str = include_str!("body.html");

/// The script turns the terminal's colours into its own.
const COLOR: Palette = Palette { color: true };

#[derive(Serialize)]
struct Page {
    summary: String,
    timestamp: String,
    hazards: Vec<String>,
    warnings: Vec<&'static str>,
    /// The warnings that planning gave.
    diagnostics: String,
    entries: Vec<Entry>,
    blocks: Vec<String>,
    /// For each block, the positions of those that it depends on.
    edges: Vec<Vec<usize>>,
    drift: String,
    outputs: String,
}

#[derive(Serialize)]
struct Entry {
    kind: &'static str,
    address: String,
    module: String,
    block: Option<usize>,
    outcome: String,
    text: String,
    /// For a deferred block: the deferred block that it waits for, as a position among the entries.
    #[serde(skip_serializing_if = "Option::is_none")]
    upstream: Option<usize>,
}

fn title(plan: &Draft) -> String {
    if plan.has_failed() {
        "Planning failed.".to_owned()
    } else if plan.has_changes() {
        format!("Plan: {}", plan::summary(plan))
    } else {
        "No changes.".to_owned()
    }
}

/// `chains` has, for each deferred block, the way to its first cause, if it has one of its own.
pub fn page(
    plan: &Draft,
    diagnostics: &[Diagnostic],
    dependencies: &Dependencies,
    chains: &[Chain],
    providers: &dyn Providers,
) -> String {
    let blocks: Vec<&BlockAddr> = dependencies.keys().collect();
    let position = |block: &BlockAddr| blocks.binary_search(&block).ok();
    let upstreams = upstreams(&plan.deferred);
    let waiting = plan.deferred.iter().enumerate().map(|(at, block)| Entry {
        kind: "deferred",
        address: deferred::name(block),
        module: block.block.module.to_string(),
        block: position(&block.block),
        outcome: "is deferred to a later round".to_owned(),
        text: match chains.get(at).filter(|chain| !chain.hops.is_empty()) {
            Some(chain) => super::chain::render(chain, Palette::default()),
            None => inert(&deferred::reasons(block, plan).join("\n")).into_owned(),
        },
        upstream: if let Cause::Upstream { on } = &block.cause { upstreams.get(on).copied() } else { None },
    });
    let changes = plan::shown(plan)
        .map(|change| Entry { block: position(&change.addr.instance.block()), ..Entry::of_change(change, providers) });
    let mut outputs = String::new();
    plan::outputs(&mut outputs, plan, COLOR);
    let mut warnings = Vec::new();
    if plan.has_failed() {
        warnings.push("Planning failed. This is only the part that was planned, and it cannot be applied.");
    }
    if !plan.request.targets.is_empty() || !plan.request.excludes.is_empty() {
        warnings.push("-target or -exclude limits this plan to a part of the configuration.");
    }
    if plan.round.earlier > 0 {
        warnings.push("This plan continues an unfinished run.");
    }
    let page = Page {
        summary: plan::unread(plan).map_or_else(|| title(plan), |unread| format!("{} {unread}", title(plan))),
        timestamp: plan.request.timestamp.clone(),
        hazards: hazards::paragraphs(plan, Palette::default()),
        diagnostics: super::diagnostics::render(
            diagnostics,
            &DiagnosticStyle { color: false, compact_warnings: false },
        ),
        warnings,
        entries: waiting.chain(changes).collect(),
        blocks: blocks.iter().map(ToString::to_string).collect(),
        edges: graph::edges(dependencies),
        drift: drift::entries(plan, providers, COLOR),
        outputs,
    };
    // With every `<` escaped, no text can end the element that holds the document.
    let data = super::json::text(&page).replace('<', "\\u003c");
    let [style, script] = [STYLE, SCRIPT].map(|source| BASE64_STANDARD.encode(Sha256::digest(source)));
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" \
         content=\"default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<title>terrane plan</title>\n\
         <style>{STYLE}</style>\n</head>\n<body>\n{BODY}<script type=\"application/json\" id=\"plan\">{data}</script>\n\
         <script>{SCRIPT}</script>\n</body>\n</html>\n"
    )
}

/// The position of each deferred block by its address, and by that of a module call whose own argument deferred it.
fn upstreams(deferred: &[Deferred]) -> HashMap<String, usize> {
    let mut positions = HashMap::new();
    for (at, block) in deferred.iter().enumerate() {
        positions.insert(block.block.to_string(), at);
        if let Cause::Unknown { owner: Owner::Module(call), .. } = &block.cause {
            positions.entry(call.clone()).or_insert(at);
        }
    }
    positions
}

impl Entry {
    fn of_change(change: &Change, providers: &dyn Providers) -> Self {
        let mut text: String = change::notes(change).iter().map(|note| format!("  # {}\n", inert_line(note))).collect();
        change::body(&mut text, change, None, providers, COLOR);
        let outcome = match (&change.moved_from, change.action) {
            (Some(from), Action::NoOp) => format!("has moved from {}", inert_line(&from.to_string())),
            _ => change::headline(change, Palette::default()).outcome + &plan::recap::forced_by(change),
        };
        let kind = match change.action {
            Action::Delete if change.is_held() => "held",
            Action::Delete => "destroy",
            Action::DeleteThenCreate | Action::CreateThenDelete => "replace",
            Action::Forget => "forget",
            Action::Update => "update",
            Action::Create => "create",
            Action::Read => "read",
            Action::NoOp if change.importing.is_some() => "import",
            Action::NoOp => "move",
        };
        let module = inert_line(&change.addr.instance.module.to_string()).into_owned();
        let address = inert_line(&change.addr.to_string()).into_owned();
        Self { kind, address, module, block: None, outcome, text, upstream: None }
    }
}
