//! `terrane test`, where it goes beyond the peers. The conformance cases hold it to them.

use crate::interrupts::Running;
use crate::support::{Project, Ran};

/// Destroying `held` fails until the file `may_go` exists.
const STUBBORN: &str = r#"
    variable "name" {}
    resource "random_pet" "mocked" {}
    resource "terraform_data" "held" {
      input = var.name
      provisioner "local-exec" {
        when    = destroy
        command = "test -e may_go && echo ${self.input} >>gone"
      }
    }
"#;

const STUBBORN_TEST: &str = r#"
    mock_provider "random" {}
    run "setup" {
      module { source = "./setup" }
    }
    run "main" {
      variables { name = run.setup.name }
    }
"#;

fn stubborn() -> Project {
    let project = Project::new(STUBBORN);
    project.write("setup/main.tf", r#"output "name" { value = "lab" }"#).write("a.tftest.hcl", STUBBORN_TEST).init();
    project
}

#[test]
fn what_could_not_be_destroyed_is_listed_with_a_state_that_finishes_the_job() {
    let project = stubborn();
    let ran = project.run("test -junit-xml=report.xml").exits(1).says("- terraform_data.held").never_says("random_pet");
    ran.says("terrane test -clean-up=errored_test.tfstate").says("Failure! 2 passed, 0 failed.");
    assert!(project.read("report.xml").contains(r#"<testcase name="main (clean-up)""#));
    assert!(!project.read("errored_test.tfstate").contains("random_pet"));
    project.run("test -json").exits(1).says(r#""state_file":"errored_test.2.tfstate""#);
    project.run("test -clean-up=errored_test.tfstate").exits(1).says("- terraform_data.held");
    project.write("may_go", "").run("test -clean-up=errored_test.tfstate").exits(0).says("Clean-up complete!");
    assert_eq!(project.read("gone"), "lab\n");
    assert!(!project.path("errored_test.tfstate").exists());

    project.run("apply -auto-approve -var name=real").exits(0);
    project.run("test -clean-up=terraform.tfstate").exits(1).says("Not the state of a test");
    project.write("a.tftest.hcl", STUBBORN_TEST.replace("run.setup.name", "run.setup.token"));
    project
        .run("test -clean-up=errored_test.2.tfstate")
        .exits(1)
        .says("Ephemeral outputs of earlier runs are not kept");
    project.write("a.tftest.hcl", r#"run "other" {}"#);
    project.run("test -clean-up=errored_test.2.tfstate").exits(1).says("The test file has changed");
}

#[test]
fn an_object_that_cannot_be_read_does_not_stop_the_clean_up() {
    let project = Project::new(
        r#"
        resource "local_file" "page" {
          for_each = toset(["sound", "spoilt"])
          filename = each.key
          content  = "text"
          provisioner "local-exec" { command = "test ${each.key} = sound || { rm spoilt && mkdir spoilt; }" }
        }"#,
    );
    project.write("a.tftest.hcl", "run \"a\" {}\nrun \"b\" {}").init();
    project.run("test").exits(1).says(r#"run "a"... pass run "b"... fail"#).never_says("left these objects");
    assert!(!project.path("sound").exists());
}

#[test]
fn a_state_left_in_version_1_is_cleaned_up() {
    let project = stubborn();
    project.write("left.tfstate", include_str!("fixtures/test-state-v1.json")).write("may_go", "");
    project.run("test -clean-up=left.tfstate").exits(0);
    assert_eq!(project.read("gone"), "lab\n");
}

/// `slow` runs until the file `go` exists, or the project is removed.
fn slow() -> Project {
    let project = Project::new(
        r#"
        resource "local_file" "made" {
          filename = "made"
          content  = "real"
        }
        resource "terraform_data" "slow" {
          input = local_file.made.id
          provisioner "local-exec" { command = "touch started; while [ -e started ] && [ ! -e go ]; do sleep 0.05; done" }
        }"#,
    );
    project.write("a.tftest.hcl", "run \"first\" {}\nrun \"second\" {}").init();
    project
}

#[test]
fn an_interrupt_skips_the_rest_and_cleans_up() {
    let project = slow();
    let mut test = Running::start(&project, "test");
    project.wait_for("started");
    test.signal("INT");
    test.read_until("Interrupt received");
    assert!(project.path("made").exists());
    project.write("go", "");
    test.read_until("run \"second\"... skip");
    assert_eq!(test.exit_code(), Some(1));
    assert!(!project.path("made").exists() && !project.path("errored_test.tfstate").exists());
}

#[test]
fn a_second_interrupt_or_a_kill_leaves_a_state_to_clean_up() {
    for killed in [false, true] {
        let project = slow();
        let mut test = Running::start(&project, "test");
        project.wait_for("started");
        project.run("test -filter=none").exits(0).never_says("left objects behind");
        // An operation costs a record, and not a write of the whole state.
        let kept = project.path(".terraform/tests").read_dir().unwrap().next().unwrap().unwrap().path();
        let read = |name| std::fs::read_to_string(kept.join(name)).unwrap();
        assert!(read("1.tfstate.journal").contains("content_md5") && !read("1.tfstate").contains("content_md5"));
        test.signal(if killed { "KILL" } else { "INT" });
        if !killed {
            test.read_until("Interrupt received");
            test.signal("INT");
            test.read_until("terrane test -clean-up=errored_test.tfstate");
        }
        test.exit_code();
        project.write("go", "");
        let mut flag = "-clean-up=errored_test.tfstate".to_owned();
        if killed {
            let warned = project.run("test -filter=none").says("An earlier test left objects behind").text();
            flag = warned.split(' ').find(|word| word.starts_with("-clean-up=")).unwrap().to_owned();
        }
        assert!(project.path("made").exists());
        project.run(&format!("test {flag}")).exits(0).never_says("Objects may exist");
        assert!(!project.path("made").exists() && kept.read_dir().unwrap().next().is_none());
    }
}

#[test]
fn mocks_and_real_providers_never_destroy_each_others_objects() {
    let project = Project::new(
        r#"
        variable "name" { default = "ours" }
        variable "copies" { default = 1 }
        resource "local_file" "page" {
          count    = var.copies
          filename = var.name
          content  = "text"
        }"#,
    );
    let test = |runs: &str| {
        let mock = "mock_provider \"local\" { alias = \"fake\" }\n";
        project.write("theirs", "text").write("a.tftest.hcl", format!("{mock}{runs}")).init().run("test")
    };
    let mocked = |variables: &str| {
        format!("run \"mocked\" {{\nproviders = {{ local = local.fake }}\nvariables {{ {variables} }}\n}}\n")
    };
    test(&format!("run \"real\" {{}}\n{}", mocked("name = \"theirs\""))).exits(0);
    assert!(!project.path("ours").exists() && project.path("theirs").exists());
    test(&format!("run \"real\" {{}}\n{}", mocked("copies = 0"))).exits(1).says("A mock cannot destroy a real object");
    assert!(!project.path("ours").exists());

    // The id is the checksum of the file, so the real provider takes that file for the mock's object.
    test(
        r#"
        variables { name = "theirs" }
        run "mocked" {
          override_resource {
            target = local_file.page
            values = { id = sha1("text"), file_permission = "0777", directory_permission = "0777" }
          }
        }
        run "real" {}"#,
    )
    .exits(0);
    assert!(project.path("theirs").exists());
    let exists = "assert {\ncondition = fileexists(var.name)\nerror_message = \"Not made.\"\n}";
    test(&format!("{}run \"real\" {{\n{exists}\n}}", mocked("copies = 1"))).exits(0);
    assert!(!project.path("ours").exists());
}

#[test]
fn what_a_test_imports_is_not_destroyed() {
    let project = Project::new(
        r#"
        import {
          to = random_integer.port
          id = "3,1,5"
        }
        resource "random_integer" "port" {
          min = 1
          max = 5
          provisioner "local-exec" {
            when    = destroy
            command = "touch destroyed"
          }
        }"#,
    );
    project.write("a.tftest.hcl", r#"run "imports" {}"#).init().run("test").exits(0).says("imports real objects");
    assert!(!project.path("destroyed").exists());
}

#[test]
fn an_imported_object_is_followed_through_moves_and_rounds_and_never_replaced() {
    let import = |name: &str, min: &str| {
        format!(
            r#"
            variable "min" {{ default = 1 }}
            resource "terraform_data" "first" {{}}
            resource "random_integer" "{name}" {{
              min = {min}
              max = 5
              provisioner "local-exec" {{
                when    = destroy
                command = "touch destroyed"
              }}
            }}"#
        )
    };
    let block = "\nimport {\nto = random_integer.port\nid = \"3,1,5\"\n}";
    let project = Project::new(&(import("port", "var.min") + block));
    project
        .write("new/main.tf", import("new", "1") + "\nmoved {\nfrom = random_integer.port\nto = random_integer.new\n}");
    let late = block.replace("\"3,1,5\"", "terraform_data.first.id == \"\" ? \"\" : \"3,1,5\"");
    project.write("late/main.tf", import("port", "1") + &late);
    let test = |runs: &str, code| {
        let ran = project.write("a.tftest.hcl", runs).init().run("test -defer").exits(code);
        assert!(!project.path("destroyed").exists(), "{runs}");
        ran
    };
    let replacing = "run \"replaces\" {\nvariables { min = 2 }\n}";
    for runs in [replacing, &format!("run \"imports\" {{}}\n{replacing}")] {
        test(runs, 1).says("would destroy objects that it did not make").says("random_integer.port");
    }
    test("run \"a\" { state_key = \"s\" }\nrun \"b\" {\nstate_key = \"s\"\nmodule { source = \"./new\" }\n}", 0);
    test("run \"a\" {\nmodule { source = \"./late\" }\n}", 0).says("imports real objects");

    // What a helper has made is the test's own.
    project.write("setup/main.tf", "resource \"random_integer\" \"made\" {\nmin = 3\nmax = 3\n}");
    project.write("a.tftest.hcl", format!("run \"setup\" {{\nmodule {{ source = \"./setup\" }}\n}}\n{replacing}"));
    project.init().run("test").exits(0).never_says("imports real objects");
    assert!(project.path("destroyed").exists());
}

#[test]
fn another_modules_real_objects_are_destroyed_and_those_that_vanish_are_named() {
    let main = "resource \"local_file\" \"page\" {\nfilename = \"ours\"\ncontent = \"text\"\n}";
    let project = Project::new(main);
    let old = "run \"old\" {\nstate_key = \"s\"\nmodule { source = \"./old\" }\n}\n";
    let mocked = "mock_provider \"local\" { alias = \"fake\" }\n\
                  run \"new\" {\nstate_key = \"s\"\nproviders = { local = local.fake }\n}";
    project.write("old/main.tf", main).write("a.tftest.hcl", [old, mocked].concat()).init();
    project.run("test").exits(0).never_says("were not found");
    assert!(!project.path("ours").exists());

    let removes = "resource \"terraform_data\" \"a\" {\nprovisioner \"local-exec\" { command = \"rm ours\" }\n}";
    let runs = "run \"removes\" {\nmodule { source = \"./removes\" }\n}\nrun \"new\" { state_key = \"s\" }";
    project.write("removes/main.tf", removes).write("a.tftest.hcl", [old, runs].concat()).init();
    project.run("test").exits(0).says("Objects of an earlier run were not found").says("local_file.page");
}

#[test]
fn a_secret_stays_marked_in_later_rounds() {
    let project = Project::new(
        r#"
        variable "passed" {}
        resource "terraform_data" "zone" {}
        resource "null_resource" "record" {
          for_each = toset([terraform_data.zone.id])
          triggers = { token = var.passed }
        }"#,
    );
    project.write("a.tftest.hcl", "run \"a\" {\nvariables { passed = sensitive(\"MARKER\") }\n}").init();
    project.run("test -defer -verbose").exits(0).says("null_resource.record").never_says("MARKER");
}

#[test]
fn unknown_keys_fail_with_their_chain_even_if_mocked() {
    let project = Project::new(
        r#"
        resource "terraform_data" "zone" {}
        locals { names = toset([terraform_data.zone.id]) }
        resource "terraform_data" "record" { for_each = local.names }"#,
    );
    let assert = "assert {\ncondition = length(terraform_data.record) == 1\nerror_message = \"None.\"\n}";
    project.write(
        "a.tftest.hcl",
        format!("override_resource {{ target = terraform_data.zone }}\nrun \"a\" {{\n{assert}\n}}"),
    );
    project.run("test").exits(1).says("Invalid for_each argument").says("local.names").says("terraform_data.zone.id");
    project.run("test -defer").exits(0);
    project.run("test -override-during=plan").exits(0);
}

#[test]
fn a_mock_providers_timing_reaches_only_the_types_that_it_has_blocks_for() {
    let project = Project::new("resource \"random_pet\" \"named\" {}\nresource \"random_uuid\" \"other\" {}");
    let run = |name: &str, addr: &str| {
        format!(
            "run \"{name}\" {{\ncommand = plan\nassert {{\ncondition = {addr}.id != \"\"\nerror_message = \"No.\"\n}}\n}}\n"
        )
    };
    let mock = r#"mock_provider "random" {
          override_during = plan
          mock_resource "random_pet" {}
          override_resource { target = random_pet.slip }
        }
        "#;
    project.write("a.tftest.hcl", [mock, &run("a", "random_pet.named"), &run("b", "random_uuid.other")].concat());
    let ran = project.init().run("test").exits(1).says(r#"run "a"... pass run "b"... fail"#);
    ran.says("Unknown condition value").says("No module under test declares random_pet.slip");
}

#[test]
fn parallel_runs_overlap_unless_they_share_a_state_or_an_output() {
    let project = Project::new(
        r#"
        variable "own" {}
        variable "other" { default = "main.tf" }
        resource "terraform_data" "meeting" {
          triggers_replace = var.own
          provisioner "local-exec" {
            command = "touch ${var.own}; for i in $(seq 600); do test -e ${var.other} && exit; sleep 0.05; done; exit 1"
          }
        }
        output "id" { value = terraform_data.meeting.id }"#,
    );
    let run = |name: &str, key: &str, rest: &str| {
        format!("run \"{name}\" {{\nstate_key = \"{key}\"\nvariables {{\nown = \"{name}\"\n{rest}\n}}\n}}\n")
    };
    let runs = [
        run("a", "one", "other = \"b\""),
        run("b", "two", "other = \"a\""),
        run("c", "three", "other = run.a.id == run.b.id ? \"never\" : \"a\""),
        run("d", "one", "other = fileexists(\"b\") ? \"a\" : file(\"too early\")"),
    ];
    project.write("a.tftest.hcl", format!("test {{ parallel = true }}\n{}", runs.concat()));
    project.run("test").exits(0).says(r#"run "a"... pass run "b"... pass run "c"... pass run "d"... pass"#);
}

#[test]
fn no_output_holds_a_secret() {
    let project = Project::new(
        r#"
        variable "declared" { sensitive = true }
        variable "passed" {}
        resource "terraform_data" "copy" { input = [var.declared, var.passed] }
        resource "random_pet" "mocked" {}
        output "secret" {
          value     = var.declared
          sensitive = true
        }"#,
    );
    let asserts: String =
        ["var.declared", "var.passed", "terraform_data.copy.output[1]", "random_pet.mocked.id", "output.secret"]
            .map(|name| format!("assert {{\ncondition = {name} == \"\"\nerror_message = \"It is ${{{name}}}.\"\n}}\n"))
            .concat();
    let test = r#"
        variable "token" { sensitive = true }
        variables {
          declared = "MARKER-1"
          passed   = var.token
        }
        mock_provider "random" {
          mock_resource "random_pet" {
            defaults = { id = var.token }
          }
        }
        run "plan" { command = plan }
        run "apply" {
          ASSERTS
        }
        run "again" {
          command = plan
          variables { passed = run.apply.secret }
        }
        run "broken" {
          variables { declared = ["MARKER-3", var.missing] }
        }"#;
    project.write("a.tftest.hcl", test.replace("ASSERTS", &asserts)).init();
    for flags in ["", "-json"] {
        let ran = project.run(&format!("test -verbose -junit-xml=report.xml -var token=MARKER-2 {flags}")).exits(1);
        ran.says("2 passed, 2 failed").says("terraform_data.copy").says("is withheld").never_says("MARKER");
        assert!(!project.read("report.xml").contains("MARKER"));
    }
}

#[test]
fn the_report_keeps_text_as_text() {
    let project = Project::new(r#"output "text" { value = "<a b=\"&\">]]>\u001b" }"#);
    let test =
        "\u{feff}run \"a\" {\r\nassert {\r\ncondition = output.text == \"\"\r\nerror_message = output.text\r\n}\r\n}";
    project.write("a&b.tftest.hcl", test).run("test -junit-xml=report.xml").exits(1);
    let report = project.read("report.xml");
    assert!(report.contains(r#"<testsuite name="a&amp;b.tftest.hcl" tests="1" skipped="0" failures="1" errors="0">"#));
    assert!(report.contains(r#"<failure message="&lt;a b=&quot;&amp;&quot;&gt;]]&gt;\u{1b}">"#), "{report}");
    project.run("test -junit-xml=missing/report.xml").exits(1).says("Failed to write the JUnit report");
}

#[test]
fn the_backend_is_never_reached_and_a_mocked_provider_starts_and_validates_once() {
    let project = Project::new(
        r#"
        terraform {
          backend "local" { path = "real.tfstate" }
        }
        resource "random_pet" "name" {}"#,
    );
    let runs: String = (0..3).map(|index| format!("run \"r{index}\" {{}}\n")).collect();
    let test = format!("mock_provider \"random\" {{}}\n{runs}");
    project.write("real.tfstate", "damaged").write("a.tftest.hcl", &test).write("b.tftest.hcl", &test);
    project.run("init -backend=false").exits(0);
    let ran = Ran::of(project.command("test").env("TF_LOG_CORE", "debug")).exits(0);
    assert_eq!(
        ran.stderr.lines().filter(|it| it.contains("started ") && it.contains("provider-random")).count(),
        1,
        "{}",
        ran.stderr
    );
    assert_eq!(ran.stderr.matches("called ValidateResource").count(), 1, "{}", ran.stderr);
    assert_eq!(project.read("real.tfstate"), "damaged");
}

#[test]
fn each_mistake_in_a_test_file_names_its_line() {
    let project = Project::new("variable \"a\" { default = 1 }\nresource \"terraform_data\" \"a\" {}");
    for (text, said) in [
        ("run \"a\" { skip_cleanup = true }", "does not support `skip_cleanup`"),
        ("run \"a\" { expect_failures = [local.a] }", "Invalid `expect_failures` reference"),
        ("override_data { target = random_pet.a }", "Use `override_resource`"),
        ("mock_provider \"random\" { source = \"./none\" }", "Unreadable mock directory"),
        ("mock_provider \"rando\" {}\nrun \"a\" {}", "Unknown provider"),
        ("run \"a\" { providers = { t = terraform } }\nprovider \"terraform\" {}", "Provider type mismatch"),
        ("variables { a = var.a }\nrun \"a\" {}", "depends on itself"),
        ("variables { a = local.a }\nrun \"a\" {}", "only to variables and to earlier runs"),
        ("variables { a = run.a.b }\nrun \"a\" {}", "Reference to unavailable run block"),
    ] {
        project.write("a.tftest.hcl", format!("\n{text}")).run("test").exits(1).says(said).says("a.tftest.hcl:2");
    }
    let chain: String = (0..300).map(|index| format!("v{index} = var.v{}\n", index + 1)).collect();
    project.write("a.tftest.hcl", format!("variables {{\na = var.v0\n{chain}}}\nrun \"a\" {{}}"));
    project.run("test").exits(1).says("a chain of more than 256 variables");
    project.run("test -cloud-run=x").exits(1).says("Tests run on this machine only");
}
