//! `local-exec`: a command on this machine.

use std::io::{self, Read};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use terrane_base::Diagnostic;
use terrane_value::{Value, go_quote};

use super::{Report, STOP_CHECK, text, texts};

/// A command shares terrane's terminal, so that it can prompt there, and so Ctrl-C reaches it too.
const SIGINT: i32 = 2;

pub fn run(config: &Value, report: &mut Report<'_>, stop: &AtomicBool) -> Result<(), Diagnostic> {
    let script = text(config, "command").ok_or_else(|| {
        Diagnostic::error("provisioner-arguments", "Invalid local-exec provisioner command")
            .detail("The command is null or empty.")
            .help("Give a command, or remove the provisioner.")
    })?;
    let mut words = texts(config, "interpreter");
    if words.is_empty() {
        words = vec!["/bin/sh", "-c"];
    }
    words.push(script);
    let mut command = Command::new(words[0]);
    command.args(&words[1..]);
    let variables = config.get("environment").and_then(Value::as_entries).into_iter().flatten();
    command.envs(variables.filter_map(|(name, value)| Some((&**name, value.as_str()?))));
    if let Some(dir) = text(config, "working_dir") {
        if !Path::new(dir).is_dir() {
            let detail = format!("The working directory {} does not exist.", report.show(dir));
            return Err(report
                .error(detail)
                .help("A relative `working_dir` starts at the root module; `path.module` names this one."));
        }
        command.current_dir(dir);
    }
    if config.get("quiet").and_then(Value::as_bool) == Some(true) {
        report.say("local-exec: Executing: Suppressed by quiet=true");
    } else {
        let mut quoted = String::new();
        for word in &words {
            go_quote(word, &mut quoted);
            quoted.push(' ');
        }
        report.say(&format!("Executing: [{}]", quoted.trim_end()));
    }

    let ended = start(command).and_then(|(mut child, printed)| {
        let ended = follow(&mut child, &printed, report, stop);
        _ = child.kill();
        _ = child.wait();
        ended
    });
    report.flush();
    match ended {
        Ok(Some(status)) if status.success() => Ok(()),
        Ok(Some(status)) if status.signal() == Some(SIGINT) => Err(report.interrupted()),
        Ok(Some(status)) => {
            let how = status.code().map_or_else(|| status.to_string(), |code| format!("exit status {code}"));
            Err(report.command_failed(script, &how))
        }
        Ok(None) => Err(report.interrupted()),
        Err(error) => {
            let detail = format!("The program {} could not be run: {error}.", report.show(words[0]));
            Err(report.error(detail).help("Check that the first word of `interpreter` is a program on the PATH."))
        }
    }
}

/// Both streams share one pipe, which keeps their order.
fn start(mut command: Command) -> io::Result<(Child, Receiver<Vec<u8>>)> {
    let (mut reader, writer) = io::pipe()?;
    let (sender, printed) = mpsc::sync_channel(16);
    thread::Builder::new().name("local-exec".into()).spawn(move || {
        let mut buffer = [0; 8 << 10];
        loop {
            match reader.read(&mut buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Ok(length @ 1..) if sender.send(buffer[..length].to_vec()).is_ok() => {}
                _ => break,
            }
        }
    })?;
    Ok((command.stdin(Stdio::null()).stderr(writer.try_clone()?).stdout(writer).spawn()?, printed))
}

/// Waits, as the peers do, for the end of the output and then of the process. Gives none if told to stop.
fn follow(
    child: &mut Child,
    printed: &Receiver<Vec<u8>>,
    report: &mut Report<'_>,
    stop: &AtomicBool,
) -> io::Result<Option<ExitStatus>> {
    let mut pause = Duration::from_micros(100);
    while !stop.load(Ordering::Relaxed) {
        match printed.recv_timeout(STOP_CHECK) {
            Ok(bytes) => report.feed(&bytes),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => {
                if let Some(status) = child.try_wait()? {
                    return Ok(Some(status));
                }
                thread::sleep(pause);
                pause = STOP_CHECK.min(pause * 2);
            }
        }
    }
    child.try_wait()
}
