//! The log behind `TF_LOG`, `TF_LOG_CORE`, `TF_LOG_PROVIDER` and `TF_LOG_PATH`.
//!
//! Only terrane's own crates and providers are logged: libraries log requests, which hold credentials.

use std::fmt::{self, Write};
use std::fs::File;

use serde_json::{Map, Value as Json};
use terrane_base::{Code, Diagnostic, Diagnostics};
use terrane_os::files::{self, Access};
use terrane_provider::plugin::LOG_TARGET;
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id};
use tracing::{Event, Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

/// Starts logging if the environment asks for it. Gives warnings about settings that cannot be followed.
pub fn start() -> Diagnostics {
    let mut warnings = Diagnostics::new();
    if let Some(log) = Log::new(|name| std::env::var(name).ok().filter(|value| !value.is_empty()), &mut warnings) {
        _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(log));
        tracing::info!("terrane {}, matching Terraform {}", terrane_base::VERSION, terrane_base::TERRAFORM_VERSION);
    }
    warnings
}

struct Log {
    core: LevelFilter,
    provider: LevelFilter,
    json: bool,
    /// Standard error if none.
    file: Option<File>,
}

/// The `address` field of a span.
struct Address(String);

impl Log {
    fn new(variable: impl Fn(&str) -> Option<String>, warnings: &mut Diagnostics) -> Option<Self> {
        let mut json = false;
        let mut level = |name: &str| {
            let value = variable(name)?;
            json |= value.eq_ignore_ascii_case("json");
            Some(match value.to_lowercase().as_str() {
                "off" => LevelFilter::OFF,
                "error" => LevelFilter::ERROR,
                "warn" => LevelFilter::WARN,
                "info" => LevelFilter::INFO,
                "debug" => LevelFilter::DEBUG,
                "trace" | "json" => LevelFilter::TRACE,
                _ => {
                    warnings.push(
                        Diagnostic::warning(Code::LogLevel, "Invalid log level")
                            .detail(format!("{name} is {value:?}, which is not a level, so everything is logged."))
                            .help("Use trace, debug, info, warn, error, off or json."),
                    );
                    LevelFilter::TRACE
                }
            })
        };
        let both = level("TF_LOG").unwrap_or(LevelFilter::OFF);
        let (core, provider) = (level("TF_LOG_CORE").unwrap_or(both), level("TF_LOG_PROVIDER").unwrap_or(both));
        if core.max(provider) == LevelFilter::OFF {
            return None;
        }
        let file = variable("TF_LOG_PATH").and_then(|path| {
            // Providers' logs may hold secrets.
            warnings.keep(files::options(Access::Private).append(true).create(true).open(&path).map_err(|error| {
                Diagnostic::warning(Code::LogPath, "Cannot open the log file")
                    .detail(format!("TF_LOG_PATH names {path}: {error}. The log goes to standard error instead."))
                    .help("Name a file in a directory that exists and that you may write to.")
            }))
        });
        Some(Self { core, provider, json, file })
    }

    fn line(&self, event: &Event<'_>, address: Option<String>) -> String {
        let (level, target) = (event.metadata().level(), event.metadata().target());
        let time = jiff::Timestamp::now();
        let (mut message, mut fields) = (String::new(), Vec::from_iter(address.map(|address| ("address", address))));
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| match field.name() {
            "message" => message = format!("{value:?}"),
            name => fields.push((name, format!("{value:?}"))),
        });
        if self.json {
            let level = level.as_str().to_lowercase();
            let fixed = [
                ("@level", level),
                ("@message", message),
                ("@module", target.into()),
                ("@timestamp", format!("{time:.6}")),
            ];
            let all: Map<_, _> = fixed.into_iter().chain(fields).map(|(key, text)| (key.into(), text.into())).collect();
            return format!("{}\n", Json::Object(all));
        }
        let mut line = format!("{time:.3} [{level}] {target}: {message}");
        fields.iter().for_each(|(name, value)| _ = write!(line, " {name}={value}"));
        line + "\n"
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Log {
    fn enabled(&self, metadata: &Metadata<'_>, _: Context<'_, S>) -> bool {
        match metadata.target() {
            LOG_TARGET => *metadata.level() <= self.provider,
            // A span of any level names the address for the lines inside it.
            target if target.starts_with("terrane") => metadata.is_span() || *metadata.level() <= self.core,
            _ => false,
        }
    }

    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        attributes.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            if let ("address", Some(span)) = (field.name(), context.span(id)) {
                span.extensions_mut().replace(Address(format!("{value:?}")));
            }
        });
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let mut spans = context.event_scope(event).into_iter().flatten();
        let line = self.line(event, spans.find_map(|span| Some(span.extensions().get::<Address>()?.0.clone())));
        // One write a line keeps the lines of different threads apart. A log that fails must not fail the run.
        _ = match self.file.as_ref() {
            Some(mut file) => std::io::Write::write_all(&mut file, line.as_bytes()),
            None => std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes()),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The log of a few events under the given variables, and the warnings about those.
    fn logged(variables: &[(&str, &str)]) -> (String, Diagnostics) {
        // `tracing` caches for the whole process whether a line is wanted.
        static ALONE: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
        let _alone = ALONE.lock();
        let file = tempfile::NamedTempFile::new().unwrap();
        let variable = |name: &str| match name {
            "TF_LOG_PATH" => file.path().to_str().map(str::to_owned),
            _ => variables.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).to_owned()),
        };
        let mut warnings = Diagnostics::new();
        if let Some(log) = Log::new(variable, &mut warnings) {
            tracing::subscriber::with_default(tracing_subscriber::registry().with(log), || {
                tracing::error!(target: "hyper", "from a library");
                tracing::debug!(target: LOG_TARGET, "from a provider");
                let _span = tracing::trace_span!("instance", address = %"a.b[0]").entered();
                tracing::debug!(answered = true, "called ReadResource");
            });
        }
        (std::fs::read_to_string(file.path()).unwrap(), warnings)
    }

    #[test]
    fn each_variable_governs_its_own_lines() {
        let shown = |variables| {
            let (log, _) = logged(variables);
            ["called ReadResource address=a.b[0] answered=true", "from a provider", "library"]
                .map(|line| log.contains(line))
        };
        assert_eq!(shown(&[]), [false, false, false]);
        assert_eq!(shown(&[("TF_LOG", "DEBUG")]), [true, true, false]);
        assert_eq!(shown(&[("TF_LOG", "info")]), [false, false, false]);
        assert_eq!(shown(&[("TF_LOG_CORE", "debug")]), [true, false, false]);
        assert_eq!(shown(&[("TF_LOG", "trace"), ("TF_LOG_CORE", "off")]), [false, true, false]);
    }

    #[test]
    fn json_lines_carry_the_address() {
        let (log, _) = logged(&[("TF_LOG", "json")]);
        let last: Json = serde_json::from_str(log.lines().last().unwrap()).unwrap();
        assert_eq!((last["@level"].as_str(), last["address"].as_str()), (Some("debug"), Some("a.b[0]")));
    }

    #[test]
    fn an_unknown_level_warns_and_logs_everything() {
        let (log, warnings) = logged(&[("TF_LOG", "1")]);
        assert_eq!((log.lines().count(), warnings.len()), (2, 1));
    }
}
