//! Child processes that cannot outlive terrane, and that an interrupt meant for terrane does not end.
//!
//! Providers keep running when their parent dies, so each is tied to terrane by the operating system.

use std::fs::File;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::sync::mpsc::{self, Sender};

/// A process that is killed when this is dropped, or when terrane dies.
pub struct TiedChild {
    pub child: Child,
    _watchdog: Option<Watchdog>,
}

impl TiedChild {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        // A process group of its own shields a child from every signal sent to terrane's. But only the terminal's
        // group may read from it, and credential helpers that a provider runs do prompt there.
        if File::open("/dev/tty").is_err() {
            command.process_group(0);
        }
        prepare(&mut command);
        super::open_files::keep_original_open_file_limit(&mut command);
        let mut tied = Self { child: spawn_from_lasting_thread(command)?, _watchdog: None };
        if cfg!(not(target_os = "linux")) {
            tied._watchdog = Some(Watchdog::over(tied.child.id())?);
        }
        Ok(tied)
    }

    /// Kills the process unless it has ended, and tells how it ended.
    pub fn end(&mut self) -> io::Result<ExitStatus> {
        self._watchdog = None;
        self.child.kill()?;
        self.child.wait()
    }
}

impl Drop for TiedChild {
    fn drop(&mut self) {
        _ = self.end();
    }
}

#[expect(unsafe_code, reason = "signal dispositions can only be set between fork and exec")]
fn prepare(command: &mut Command) {
    let parent = std::process::id();
    // SAFETY: the closure allocates nothing and makes only async-signal-safe calls.
    unsafe {
        command.pre_exec(move || {
            libc::signal(libc::SIGINT, libc::SIG_IGN);
            libc::signal(libc::SIGHUP, libc::SIG_IGN);
            #[cfg(target_os = "linux")]
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            // terrane may have died before the tie was made.
            if std::os::unix::process::parent_id() == parent { Ok(()) } else { Err(io::ErrorKind::Other.into()) }
        });
    }
}

/// Linux sends the death signal when the spawning *thread* ends, so all children come from one that never does.
fn spawn_from_lasting_thread(command: Command) -> io::Result<Child> {
    type Order = (Command, Sender<io::Result<Child>>);
    static ORDERS: LazyLock<Sender<Order>> = LazyLock::new(|| {
        let (orders, received) = mpsc::channel::<Order>();
        let serve = move || received.iter().for_each(|(mut command, answer)| _ = answer.send(command.spawn()));
        // If the thread cannot start, the receiver is dropped and every order fails below.
        _ = std::thread::Builder::new().name("provider-spawner".into()).spawn(serve);
        orders
    });
    let (answer, answered) = mpsc::channel();
    _ = ORDERS.send((command, answer));
    answered.recv().unwrap_or_else(|_| Err(io::Error::other("no thread could be started")))
}

/// Stands in for the death signal on other systems: a shell that kills a process once terrane's end of a pipe closes.
struct Watchdog(Child);

impl Watchdog {
    fn over(process: u32) -> io::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", r#"read -r line; kill -s KILL "$0""#, &process.to_string()]);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0).spawn().map(Self)
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[test]
    fn the_watchdog_kills_when_its_pipe_closes() {
        let mut child = Command::new("sleep").arg("60").spawn().unwrap();
        let mut watchdog = Watchdog::over(child.id()).unwrap();
        drop(watchdog.0.stdin.take());
        assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGKILL));
    }

    #[test]
    fn a_child_survives_an_interrupt_and_the_thread_that_asked_for_it() {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", "read -r word; kill -s INT $$; echo $word"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut tied = std::thread::spawn(|| TiedChild::spawn(command)).join().unwrap().unwrap();
        writeln!(tied.child.stdin.take().unwrap(), "alive").unwrap();
        let mut lines = BufReader::new(tied.child.stdout.take().unwrap()).lines();
        assert_eq!(lines.next().unwrap().unwrap(), "alive");
    }
}
