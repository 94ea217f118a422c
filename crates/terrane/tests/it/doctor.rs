//! `doctor`: each finding, and what it still reports when something is broken.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::SystemTime;

use serde_json::{Value as Json, json};

use crate::support::Project;

const FILE: &str =
    "resource \"local_file\" \"note\" {\n  filename = \"note.txt\"\n  content = sensitive(\"MARKER\")\n}\n";
/// `check` has one finding about it.
const UNKNOWN_KEYS: &str = "resource \"terraform_data\" \"a\" {}\n\
    resource \"terraform_data\" \"b\" { for_each = toset([terraform_data.a.id]) }\n";

struct Report(Json);

/// Runs `doctor` in both its forms, and holds it to what it always promises.
#[track_caller]
fn doctor(project: &Project, code: i32) -> Report {
    let before = files(&project.path(""));
    project.run("doctor").exits(code).never_says("MARKER");
    let report = project.run("doctor -json").exits(code).never_says("MARKER").json();
    assert_eq!(files(&project.path("")), before);
    assert!(
        report["findings"].as_array().unwrap().iter().all(|finding| finding["commands"][0].is_string()),
        "{report:#}"
    );
    Report(report)
}

/// Every file and directory, with when it was last changed.
fn files(directory: &Path) -> BTreeMap<PathBuf, SystemTime> {
    let mut found = BTreeMap::from([(directory.to_owned(), directory.symlink_metadata().unwrap().modified().unwrap())]);
    if directory.symlink_metadata().unwrap().is_dir() {
        found.extend(directory.read_dir().unwrap().flat_map(|entry| files(&entry.unwrap().path())));
    }
    found
}

impl Report {
    fn codes(&self) -> Vec<&str> {
        self.0["findings"].as_array().unwrap().iter().map(|finding| finding["code"].as_str().unwrap()).collect()
    }

    fn status(&self, check: &str) -> &Json {
        &self.0["checks"].as_array().unwrap().iter().find(|entry| entry["name"] == check).unwrap()["status"]
    }

    #[track_caller]
    fn offers(&self, command: &str) -> &Self {
        let mut findings = self.0["findings"].as_array().unwrap().iter();
        assert!(findings.any(|it| it["commands"].as_array().unwrap().contains(&command.into())), "{:#}", self.0);
        self
    }
}

fn applied(main: &str) -> Project {
    let project = Project::new(main);
    project.init().run("apply -auto-approve").exits(0);
    project
}

fn edit_state(project: &Project, edit: impl FnOnce(&mut Json)) {
    let mut state = serde_json::from_str(&project.read("terraform.tfstate")).unwrap();
    edit(&mut state);
    project.write("terraform.tfstate", state.to_string());
}

#[test]
fn a_new_directory_and_one_with_an_edit_to_apply_are_healthy() {
    let project = Project::new(FILE);
    assert_eq!(doctor(project.init(), 0).0["healthy"], true);
    project.run("apply -auto-approve").exits(0);
    doctor(project.write("main.tf", FILE.replace("note.txt", "other.txt")), 0);
}

#[test]
fn each_finding_comes_with_its_command() {
    let imported = "resource \"terraform_data\" \"i\" {}\nimport {\n  to = terraform_data.i\n  id = \"x\"\n}\n";
    let odd = "resource \"terraform_data\" \"odd\" {\n  for_each = toset([\"it's\"])\n  input = uuid()\n}\n";
    let project = applied(&[FILE, imported, odd].concat());
    project.run(r#"taint "terraform_data.odd[\"it's\"]""#).exits(0);
    std::fs::remove_file(project.path("note.txt")).unwrap();
    edit_state(&project, |state| {
        let mut deposed = state["resources"][1]["instances"][0].clone();
        deposed["deposed"] = "00000001".into();
        state["resources"][1]["instances"].as_array_mut().unwrap().push(deposed);
        state["terrane"]["in_doubt"] = json!([{"address": "local_file.lost", "action": "create", "when": "then"}]);
    });
    let report = doctor(&project, 2);
    assert_eq!(report.codes(), ["in-doubt", "tainted", "deposed", "drift", "import-finished"]);
    report.offers("terrane adopt").offers("terrane apply -refresh-only");
    project.run("doctor -refresh=false").exits(2).says("skipped drift").never_says("has been deleted");

    let untaint = report.0["findings"][1]["commands"][1].as_str().unwrap();
    project.run(untaint.strip_prefix("terrane ").unwrap()).exits(0);
    doctor(&project, 2).offers("terrane fix ignore terraform_data.odd input");
}

#[test]
fn an_import_that_is_still_to_do_is_no_finding() {
    doctor(
        &Project::new("resource \"terraform_data\" \"i\" {}\nimport {\n  to = terraform_data.i\n  id = \"x\"\n}\n"),
        0,
    );
}

#[test]
fn it_works_while_a_run_holds_the_lock_and_finds_its_journal_once_it_is_killed() {
    let project = Project::new(
        r#"resource "terraform_data" "slow" {
          provisioner "local-exec" { command = "touch started; while [ -e started ]; do sleep 0.05; done" }
        }"#,
    );
    let mut apply = project.command("apply -auto-approve").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    project.wait_for("started");
    let ran = project.run("doctor");
    apply.kill().and_then(|()| apply.wait()).unwrap();
    std::fs::remove_file(project.path("started")).unwrap();
    ran.exits(2).says("The state is locked").says("holder is alive").says("OperationTypeApply").says("ok drift");
    let report = doctor(&project, 2);
    assert_eq!((report.codes(), report.status("lock")), (vec!["journal-replayed", "tainted"], &json!("passed")));
}

#[test]
fn with_a_damaged_state_it_still_checks_the_configuration_and_names_a_copy() {
    let project = applied(UNKNOWN_KEYS);
    let whole = project.read("terraform.tfstate");
    let serial = &serde_json::from_str::<Json>(&whole).unwrap()["serial"];
    for (damaged, code) in
        [(&whole[..whole.len() / 2], "state-cut-short"), ("", "state-empty"), ("<<<<<<< HEAD", "state-damaged")]
    {
        let report = doctor(project.write("terraform.tfstate", damaged), 1);
        assert_eq!(report.offers(&format!("terrane state restore {serial}")).codes(), [code, "unknown-keys"]);
        assert_eq!([report.status("lock"), report.status("drift")], ["passed", "skipped"]);
    }
}

#[test]
#[cfg(feature = "stores")]
fn with_an_unreachable_store_it_still_checks_the_configuration() {
    // The store answers `init`, and then has no more to say. It keeps its port, so that nothing else is asked.
    let store = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = store.local_addr().unwrap();
    let backend = format!(
        "terraform {{\n  backend \"http\" {{\n    address = \"http://{address}/s\"\n    retry_max = 0\n  }}\n}}\n"
    );
    let is_up = std::sync::Arc::new(std::sync::atomic::AtomicBool::new(true));
    let answers = is_up.clone();
    std::thread::spawn(move || {
        for mut stream in store.incoming().flatten().filter(|_| answers.load(std::sync::atomic::Ordering::SeqCst)) {
            BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).for_each(drop);
            _ = stream.write_all(b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\nconnection: close\r\n\r\n");
        }
    });
    let project = Project::new(&(backend + UNKNOWN_KEYS));
    let report = doctor(project.init(), 2);
    assert_eq!([report.status("state"), report.status("lock")], ["passed", "skipped"]);
    is_up.store(false, std::sync::atomic::Ordering::SeqCst);
    let report = doctor(&project, 1);
    assert_eq!(
        [report.status("state"), report.status("check"), report.status("objects")],
        ["failed", "found", "skipped"]
    );
}

#[test]
#[cfg(feature = "stores")]
fn a_remote_lock_is_told_to_be_alive_or_dead_and_is_left_in_place() {
    use crate::support::{Emulator, Ran, lab};

    let backend = "terraform {\n  backend \"s3\" {\n    bucket = \"states\"\n    key = \"k\"\n    use_lockfile = true\n    use_path_style = true\n  }\n}\n";
    let project = Project::new(&format!("{backend}resource \"time_sleep\" \"s\" {{ create_duration = \"10m\" }}"));
    let emulator = Emulator::start();
    let mut python = project.program(lab().join("venv/bin/python"));
    python.args(["-c", "import boto3; boto3.client('s3', region_name='us-east-1').create_bucket(Bucket='states')"]);
    Ran::of(python.envs(emulator.environment())).exits(0);
    let command = |arguments: &str| {
        let mut command = project.command(arguments);
        command.envs(emulator.environment()).env("TERRANE_LOCK_LEASE", "3");
        command
    };
    Ran::of(&mut command("init")).exits(0);
    let mut apply = command("apply -auto-approve").stdout(Stdio::null()).spawn().unwrap();
    let mut looks = (0..200).map(|_| Ran::of(&mut command("doctor")));
    let under_way = looks.find(|ran| ran.text().contains("time_sleep.s: its create began"));
    apply.kill().and_then(|()| apply.wait()).unwrap();
    under_way.unwrap().exits(2).says("holder is alive");
    for _ in 0..2 {
        Ran::of(&mut command("doctor")).exits(2).says("holder has died").says("time_sleep.s is in doubt");
    }
    Ran::of(&mut command("adopt")).exits(0).says("time_sleep.s (in doubt)");
}

#[test]
fn with_a_provider_missing_or_a_file_broken_it_still_reads_the_state() {
    let project = applied(FILE);
    project.run("taint local_file.note").exits(0);
    let report = doctor(project.write("broken.tf", "resource \"x\" {"), 1);
    assert_eq!([report.status("configuration"), report.status("objects")], ["failed", "found"]);
    project.write("broken.tf", "");

    std::fs::remove_dir_all(project.path(".terraform/providers")).unwrap();
    let report = doctor(&project, 1);
    assert_eq!([report.offers("terrane init").status("providers"), report.status("objects")], ["failed", "found"]);
    // Only the state needs it now.
    std::fs::remove_file(project.path(".terraform.lock.hcl")).unwrap();
    assert_eq!(doctor(project.write("main.tf", ""), 1).codes(), ["tainted", "provider-missing"]);
}

#[test]
fn a_state_from_a_newer_provider_is_named() {
    let project = applied(FILE);
    edit_state(&project, |state| state["resources"][0]["instances"][0]["schema_version"] = 9.into());
    assert_eq!(doctor(&project, 1).offers("terrane init -upgrade").codes()[0], "provider-older");
}
