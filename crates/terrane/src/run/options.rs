//! The flags that shape a plan, and their meaning.

use std::path::Path;

use terrane_base::addr::{InstanceAddr, Target};
use terrane_base::{Diagnostic, Diagnostics, Span};
use terrane_engine::{Acceptance, Mode, PlanOptions};

use crate::cli::{Args, Flag, boolean, flags};

/// What every command that walks the graph takes.
pub const WALK: &[Flag] = &[
    Flag::value("parallelism", "N", "Make at most this many provider calls at once. The default is 10."),
    flags::INPUT,
    flags::COMPACT_WARNINGS,
];

pub const OUTPUT: &[Flag] = &[
    Flag::switch("json", "Print one JSON event a line. No questions are asked."),
    Flag::switch("concise", "Leave out the progress lines."),
];

pub const TARGETING: &[Flag] = &[
    Flag::value(
        "target",
        "ADDRESS",
        "Plan only this module, resource or instance, and what it needs. May be repeated.",
    ),
    Flag::value("target-file", "FILE", "Like -target, for each line of the file."),
    Flag::value("exclude", "ADDRESS", "Leave out this address and what depends on it. May be repeated."),
    Flag::value("exclude-file", "FILE", "Like -exclude, for each line of the file."),
];

pub const REFRESH: Flag =
    Flag::switch("refresh", "With -refresh=false, trust the state and read nothing remote first.");

pub const CLASSIC: Flag =
    Flag::switch("classic", "Plan and order as Terraform does: no rounds, no kept objects and no hazards.");

pub const ACCEPT: Flag =
    Flag::value("accept", "CODE[:ADDRESS]", "Apply although the plan has this hazard. May be repeated.");

pub const PLANNING: &[Flag] = &[
    Flag::switch("destroy", "Plan to destroy everything in the state."),
    Flag::switch("refresh-only", "Plan only to bring the state up to date with the remote objects."),
    REFRESH,
    Flag::value("replace", "ADDRESS", "Replace this instance even if it has not changed. May be repeated."),
    Flag::switch("defer", "With -defer=false, an unknown count or for_each is an error, as in Terraform."),
    CLASSIC,
    ACCEPT,
    Flag::switch("restart", "Begin a new run, and repeat what an unfinished one has already done."),
];

/// The options that the flags ask for, without variables. `fixed` is the mode of a command that has only one.
pub fn plan_options(args: &Args, fixed: Option<Mode>) -> Result<PlanOptions, Diagnostics> {
    let mut diagnostics = Diagnostics::new();
    let classic = args.flag_or("classic", switch_from_environment("TERRANE_CLASSIC", false)?);
    let defer = args.flag_or("defer", switch_from_environment("TERRANE_DEFER", true)?);
    if classic && args.flag("defer") {
        diagnostics.push(
            incompatible("A classic plan has no rounds, so it cannot defer.")
                .help("Leave out -defer, or give -classic=false."),
        );
    }
    let options = PlanOptions {
        mode: match fixed {
            Some(mode) => mode,
            None if args.flag("destroy") => Mode::Destroy,
            None if args.flag("refresh-only") => Mode::RefreshOnly,
            None => Mode::Normal,
        },
        targets: addresses(args, "target", &mut diagnostics),
        excludes: addresses(args, "exclude", &mut diagnostics),
        replace: args.values("replace").filter_map(|text| diagnostics.keep(replaceable(text))).collect(),
        refresh: args.flag_or("refresh", true),
        defer: defer && !classic,
        classic,
        accept: args.values("accept").filter_map(|text| diagnostics.keep(text.parse::<Acceptance>())).collect(),
        restart: args.flag("restart"),
        generate_config: args.value("generate-config-out").is_some(),
        ..PlanOptions::default()
    };
    if args.flag("destroy") && args.flag("refresh-only") {
        diagnostics
            .push(incompatible("A plan cannot be both -destroy and -refresh-only.").help("Leave out one of them."));
    }
    diagnostics.extend(options.conflict());
    if diagnostics.has_errors() { Err(diagnostics) } else { Ok(options) }
}

pub fn incompatible(reason: &str) -> Diagnostic {
    Diagnostic::error("incompatible-options", "Incompatible command line options").detail(reason)
}

fn switch_from_environment(name: &str, default: bool) -> Result<bool, Diagnostic> {
    let Some(text) = std::env::var_os(name).filter(|text| !text.is_empty()) else { return Ok(default) };
    text.to_str().and_then(boolean).ok_or_else(|| {
        Diagnostic::error("environment", format!("Invalid {name}"))
            .detail(format!("It is {text:?}, not true or false."))
            .help("Set it to 1, true, 0 or false, or unset it.")
    })
}

/// The addresses of `-target` or `-exclude`, and of their `-file` forms.
fn addresses(args: &Args, flag: &str, diagnostics: &mut Diagnostics) -> Vec<Target> {
    let parse = |text: &str| {
        text.parse::<Target>().map_err(|error| {
            Diagnostic::error("invalid-target", format!("Invalid {flag} {text:?}"))
                .detail(format!("It is not an address: {}.", error.reason))
                .help(address_help(flag, text))
        })
    };
    let mut targets: Vec<_> = args.values(flag).filter_map(|text| diagnostics.keep(parse(text))).collect();
    for path in args.values(&format!("{flag}-file")) {
        let Some(file) = diagnostics.keep(terrane_syntax::read_source(Path::new(path), path)) else { continue };
        // A comment would swallow the addresses after it.
        if file.text().lines().any(|line| line.trim_end().contains('\r')) {
            diagnostics.push(
                Diagnostic::error("line-endings", "Unsupported line endings")
                    .detail(format!("{path} has lines that end in CR alone."))
                    .help("Save the file with LF or CRLF endings."),
            );
            continue;
        }
        let lines: Vec<_> = ((1..).map_while(|line| file.line_range(line)).map(|range| Span::new(&file, range)))
            .filter(|line| !line.text().trim().is_empty() && !line.text().trim().starts_with('#'))
            .collect();
        if lines.is_empty() && flag == "target" {
            diagnostics.push(
                Diagnostic::error("empty-target-file", "Empty target file")
                    .detail(format!("{path} names no address, and a plan with no target would cover everything.")),
            );
        }
        let parse_line = |line: &Span| parse(line.text().trim()).map_err(|error| error.at(line));
        targets.extend(lines.iter().filter_map(|line| diagnostics.keep(parse_line(line))));
    }
    targets
}

fn replaceable(text: &str) -> Result<InstanceAddr, Diagnostic> {
    let invalid = Diagnostic::error("invalid-replace", format!("Invalid force-replace address {text:?}"));
    match text.parse::<InstanceAddr>() {
        Ok(addr) if addr.resource.is_managed() => Ok(addr),
        Ok(_) => Err(invalid.detail("-replace works only on managed resources.")),
        Err(error) => Err(invalid
            .detail(format!("It is not an instance's address: {}.", error.reason))
            .help(address_help("replace", text))),
    }
}

fn address_help(flag: &str, text: &str) -> String {
    if text.contains('[') {
        format!("A key's quotes must be kept from the shell:\n  -{flag}='aws_instance.web[\"blue\"]'")
    } else {
        "To see the addresses in the state:\n  terrane state list".into()
    }
}
