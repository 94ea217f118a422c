//! A real provider that goes wrong in the middle of an apply. The error names it, and nothing is lost.

use std::fs::{File, Permissions};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::thread;

use crate::support::{Project, Ran, lab};

/// Each test spoils the creation of `second`.
const MAIN: &str = r#"
    resource "local_file" "first" {
      filename = "first"
      content  = "a"
    }
    resource "local_file" "second" {
      filename = "second"
      content  = coalesce(var.content, "b")
      depends_on = [local_file.first]
    }
    variable "content" { default = null }
"#;
/// The MD5 of `b` as msgpack, which only the reply to the creation of `second` holds.
const IN_THE_REPLY: &[u8] = b"\xd9\x2092eb5ffee6ae2fec3ad71c777531578f";

fn real_provider() -> PathBuf {
    let package = lab().join("env/plugins/registry.terraform.io/hashicorp/local");
    let only_entry = |dir: PathBuf| dir.read_dir().expect("run lab/install").next().unwrap().unwrap().path();
    only_entry(only_entry(only_entry(package)))
}

/// A project whose provider is the real one, started by a script that first runs these commands.
fn wrapped(commands: &str) -> Project {
    let project = Project::new(MAIN);
    let program = "plugins/terraform-provider-local";
    project.write(program, format!("#!/bin/sh\n{commands}\nexec '{}'\n", real_provider().display()));
    std::fs::set_permissions(project.path(program), Permissions::from_mode(0o755)).unwrap();
    project.write(
        "../.terraformrc",
        "provider_installation {\n  dev_overrides { \"hashicorp/local\" = \"plugins\" }\n}\n",
    );
    project
}

fn command(project: &Project, arguments: &str) -> Command {
    let mut command = project.command(arguments);
    command.env_remove("TF_CLI_CONFIG_FILE");
    command
}

/// Applies through a relay that changes the reply about `second`, from [`IN_THE_REPLY`] on.
fn apply_with_reply(project: &Project, spoil: fn(&mut [u8])) -> Ran {
    let mut start = project.program(real_provider());
    start.env("TF_PLUGIN_MAGIC_COOKIE", "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2");
    start.env("PLUGIN_UNIX_SOCKET_DIR", project.path(""));
    let mut provider = start.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut greeting = BufReader::new(provider.stdout.as_mut().unwrap()).lines();
    let socket = greeting.next().unwrap().unwrap().split('|').nth(3).unwrap().to_owned();
    let relay = UnixListener::bind(project.path("relay")).unwrap();
    thread::spawn(move || {
        for mut client in relay.incoming().flatten() {
            let mut server = UnixStream::connect(&socket).unwrap();
            let (mut requests, mut to_server) = (client.try_clone().unwrap(), server.try_clone().unwrap());
            thread::spawn(move || std::io::copy(&mut requests, &mut to_server));
            thread::spawn(move || {
                let mut buffer = vec![0; 1 << 16];
                while let Ok(length @ 1..) = server.read(&mut buffer) {
                    let bytes = &mut buffer[..length];
                    if let Some(at) = bytes.windows(IN_THE_REPLY.len()).position(|part| part == IN_THE_REPLY) {
                        spoil(&mut bytes[at..]);
                    }
                    _ = client.write_all(bytes);
                }
            });
        }
    });
    let attached =
        serde_json::json!({"hashicorp/local": {"Addr": {"Network": "unix", "String": project.path("relay")}}});
    let ran = Ran::of(command(project, "apply -auto-approve").env("TF_REATTACH_PROVIDERS", attached.to_string()));
    provider.kill().and_then(|()| provider.wait()).unwrap();
    ran
}

/// What was finished is in the state, and the object that may exist is named until it is settled.
#[track_caller]
fn assert_nothing_lost(project: &Project) {
    assert_eq!(project.objects(), ["local_file.first"]);
    Ran::of(&mut command(project, "plan")).exits(0).says("in doubt").says("local_file.second");
    Ran::of(&mut command(project, "apply -auto-approve")).exits(0).says("1 added");
    Ran::of(&mut command(project, "plan -detailed-exitcode")).exits(0).never_says("in doubt");
}

#[test]
fn garbage_in_a_reply() {
    let project = wrapped("");
    apply_with_reply(&project, |bytes| bytes.fill(0xff)).exits(1).says("hashicorp/local").says("main.tf:6");
    assert_nothing_lost(&project);
}

#[test]
fn a_wrong_type_in_a_reply() {
    let project = wrapped("");
    // The string becomes a list of numbers.
    let ran = apply_with_reply(&project, |bytes| bytes[..3].copy_from_slice(b"\xdc\x00\x1f"));
    ran.exits(1).says("hashicorp/local").says("content_md5").says("main.tf:6");
    assert_nothing_lost(&project);
}

#[test]
fn a_crash_in_mid_call() {
    // The processes for planning and applying start together, so either may be the last to write.
    let project = wrapped("echo $$ >>provider.pids");
    // Writing more than a pipe holds keeps the provider in its call.
    Ran::of(project.program("mkfifo").arg("second")).exits(0);
    project.write("large.tfvars", format!("content = \"{}\"", "b".repeat(200_000)));
    let mut apply = command(&project, "apply -auto-approve -var-file=large.tfvars");
    let apply = apply.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let _reading = File::open(project.path("second")).unwrap();
    Ran::of(project.program("sh").args(["-c", "kill -s KILL $(cat provider.pids); rm second"])).exits(0);
    Ran::from(apply.wait_with_output().unwrap())
        .exits(1)
        .says("Plugin did not respond")
        .says("SIGKILL")
        .says("main.tf:6");
    assert_nothing_lost(&project);
}

#[test]
fn a_flood_on_stderr_stops_nothing_and_is_not_shown() {
    let project = wrapped(
        "head -c 5000000 /dev/urandom >&2; yes flood | head -n 50000 >&2\n\
         (while kill -0 $$; do yes flood | head -n 500 >&2; done >/dev/null) &",
    );
    let ran = Ran::of(&mut command(&project, "apply -auto-approve")).exits(0).says("2 added").never_says("flood");
    assert!(ran.stderr.len() < 2000);
}
