//! `file` and `remote-exec`: the provisioners that work on another machine, over SSH.

mod auth;
mod connect;
mod proxy;
mod session;
mod settings;
#[cfg(test)]
mod tests;
mod upload;

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

use terrane_base::{Diagnostic, RootDir};
use terrane_value::Value;

use super::{Report, text, texts};

/// How long a connection is waited for even after an interrupt.
const GRACE: Duration = Duration::from_secs(5);
/// How soon an interrupt is noticed.
const STOP_CHECK: Duration = Duration::from_millis(50);
use session::Session;
use settings::Settings;
use upload::Upload;

enum Work {
    Upload(Upload),
    Scripts(Vec<Vec<u8>>),
}

pub fn run(
    kind: &str,
    config: &Value,
    connection: &Value,
    root_dir: &RootDir,
    report: &mut Report<'_>,
    is_stopped: &dyn Fn() -> bool,
) -> Result<(), Diagnostic> {
    let settings = Settings::read(connection, env::var_os("SSH_AUTH_SOCK").map(PathBuf::from))?;
    run_with(kind, config, &settings, root_dir, report, is_stopped)
}

fn run_with(
    kind: &str,
    config: &Value,
    settings: &Settings,
    root_dir: &RootDir,
    report: &mut Report<'_>,
    is_stopped: &dyn Fn() -> bool,
) -> Result<(), Diagnostic> {
    // What is wrong on this machine is found before any wait for the other.
    let work = if kind == "file" {
        Work::Upload(upload_of(config, root_dir, report)?)
    } else {
        Work::Scripts(scripts_of(config, root_dir, report)?)
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| report.error(format!("The SSH client could not start: {error}.")))?;
    let outcome = runtime.block_on(perform(work, settings, report, is_stopped));
    // A name lookup may still be running on a thread of its own.
    runtime.shutdown_background();
    outcome
}

async fn perform(
    work: Work,
    settings: &Settings,
    report: &mut Report<'_>,
    is_stopped: &dyn Fn() -> bool,
) -> Result<(), Diagnostic> {
    // A machine that answers gets its provisioner, as any running operation is let finish.
    let stopped = async {
        tokio::time::sleep(GRACE).await;
        while !is_stopped() {
            tokio::time::sleep(STOP_CHECK).await;
        }
    };
    let session = tokio::select! {
        session = connect::with_retries(settings, report) => session?,
        () = stopped => return Err(report.interrupted()),
    };
    let outcome = async {
        match work {
            Work::Upload(upload) => upload.send(&session, report).await?,
            Work::Scripts(scripts) => {
                for script in scripts {
                    run_script(&session, script, settings, report).await?;
                }
            }
        }
        Ok(())
    };
    let outcome = outcome.await;
    session.close().await;
    outcome
}

async fn run_script(
    session: &Session,
    mut script: Vec<u8>,
    settings: &Settings,
    report: &mut Report<'_>,
) -> Result<(), Diagnostic> {
    let path = settings.script_path.replace("%RAND%", &uuid::Uuid::new_v4().simple().to_string());
    if !settings.windows && !script.starts_with(b"#!") {
        script.splice(..0, *b"#!/bin/sh\n");
    }
    Upload::script(&path, script).send(session, report).await?;
    let word = session.quote(&path);
    // A file that was there before keeps its old mode.
    let command = if settings.windows { word } else { format!("chmod u+x {word} && {word}") };
    let ended = session.execute(&command, report).await;
    // The script may hold secrets. It may also have restarted the machine, so this is allowed to fail.
    _ = tokio::time::timeout(connect::ATTEMPT_LIMIT, Upload::script(&path, Vec::new()).send(session, report)).await;
    ended.map_err(|how| report.command_failed(&path, &how))
}

fn upload_of(config: &Value, root_dir: &RootDir, report: &Report<'_>) -> Result<Upload, Diagnostic> {
    let destination = text(config, "destination").ok_or_else(|| report.error("`destination` is null or empty."))?;
    match config.get("source").and_then(Value::as_str) {
        Some(source) => Upload::path(root_dir, source, destination).map_err(|error| unreadable(source, &error, report)),
        None => Ok(Upload::content(destination, text(config, "content").unwrap_or_default().into())),
    }
}

fn scripts_of(config: &Value, root_dir: &RootDir, report: &Report<'_>) -> Result<Vec<Vec<u8>>, Diagnostic> {
    for name in ["inline", "scripts"] {
        if config.get(name).is_some_and(|list| list.children().iter().any(Value::is_null)) {
            return Err(report
                .error(format!("`{name}` holds a null."))
                .help("Leave it out, for example with `compact`."));
        }
    }
    if config.get("inline").is_some_and(|lines| !lines.is_null()) {
        return Ok(vec![(texts(config, "inline").join("\n") + "\n").into()]);
    }
    let paths = config.get("script").and_then(Value::as_str).into_iter().chain(texts(config, "scripts"));
    paths.map(|path| fs::read(root_dir.join(path)).map_err(|error| unreadable(path, &error, report))).collect()
}

fn unreadable(path: &str, error: &std::io::Error, report: &Report<'_>) -> Diagnostic {
    report
        .error(format!("{} cannot be read: {error}.", report.show(path)))
        .help("A relative path starts at the root module; `path.module` names this one.")
}
