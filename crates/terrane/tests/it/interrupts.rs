//! Signals in the middle of an apply.

use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStdout, Command, Stdio};

use crate::support::Project;

/// `slow` runs until the file `go` exists, or the project is removed.
const THREE_IN_A_ROW: &str = r#"
    resource "terraform_data" "first" {}
    resource "terraform_data" "slow" {
      input = terraform_data.first.id
      provisioner "local-exec" { command = "touch started; while [ -e started ] && [ ! -e go ]; do sleep 0.05; done" }
    }
    resource "terraform_data" "last" { input = terraform_data.slow.id }
"#;

pub struct Running {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Running {
    pub fn start(project: &Project, arguments: &str) -> Self {
        let mut command = project.command(arguments);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        Self { lines: BufReader::new(child.stdout.take().unwrap()).lines(), child }
    }

    pub fn signal(&self, name: &str) {
        assert!(Command::new("kill").args(["-s", name, &self.child.id().to_string()]).status().unwrap().success());
    }

    pub fn read_until(&mut self, text: &str) {
        assert!(self.lines.any(|line| line.unwrap().contains(text)), "it never said {text:?}");
    }

    pub fn exit_code(mut self) -> Option<i32> {
        // `wait` would close stdin, which answers a question.
        let _open = self.child.stdin.take();
        self.child.wait().unwrap().code()
    }
}

#[test]
fn the_first_signal_lets_running_operations_end_and_saves() {
    for signal in ["INT", "TERM", "HUP"] {
        let project = Project::new(THREE_IN_A_ROW);
        let mut apply = Running::start(&project, "apply -auto-approve");
        project.wait_for("started");
        apply.signal(signal);
        apply.read_until("Interrupt received");
        project.write("go", "");
        assert_eq!(apply.exit_code(), Some(1));
        let state = project.read("terraform.tfstate");
        assert!(state.contains("\"slow\"") && !state.contains("\"last\"") && !state.contains("tainted"), "{state}");
        project.run("apply -auto-approve").exits(0).says("1 added, 0 changed, 0 destroyed");
    }
}

#[test]
fn the_second_signal_stops_at_once_and_loses_no_finished_operation() {
    let project = Project::new(THREE_IN_A_ROW);
    let mut apply = Running::start(&project, "apply -auto-approve");
    project.wait_for("started");
    apply.signal("INT");
    apply.read_until("Interrupt received");
    apply.signal("INT");
    assert_eq!(apply.exit_code(), Some(1));
    assert!(project.read("terraform.tfstate").contains("\"first\""), "the peers read only the state file");
    project.write("go", "");
    project.run("apply -auto-approve").exits(0).never_says("terraform_data.first: Creating");
    assert_eq!(project.objects().len(), 3);
}

#[test]
fn a_signal_at_the_question_applies_nothing_and_releases_the_lock() {
    let project = Project::new(THREE_IN_A_ROW);
    let mut apply = Running::start(&project, "apply");
    apply.read_until("Only 'yes'");
    apply.signal("INT");
    assert_eq!(apply.exit_code(), Some(1));
    assert!(!project.path(".terraform.tfstate.lock.info").exists());
    project.run("plan").exits(0).says("3 to add");
}
