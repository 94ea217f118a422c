use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

/// The words that come before a script, to have the system's shell run it.
pub const SHELL: &[&str] = &["/bin/sh", "-c"];

/// Whether Ctrl-C ended the program.
pub fn was_interrupted(status: ExitStatus) -> bool {
    status.signal() == Some(libc::SIGINT)
}

/// Tells the owner of this process's files from the machine's other users. It can be a part of a file's name.
#[expect(unsafe_code, reason = "the standard library has no user IDs")]
pub fn user_id() -> String {
    // SAFETY: the call takes nothing and cannot fail.
    unsafe { libc::geteuid() }.to_string()
}
