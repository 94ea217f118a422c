//! The flags, questions and saved plans of `plan` and `apply`.

use std::os::unix::fs::PermissionsExt;

use crate::support::{Project, Ran};

const TWO: &str = r#"
    variable "v" { default = "default" }
    resource "terraform_data" "a" { input = var.v }
    resource "terraform_data" "b" {}
    output "v" { value = terraform_data.a.output }
"#;

#[test]
fn only_yes_applies() {
    let project = Project::new(TWO);
    project.run_with_input("apply", "y\n").exits(1).says("Apply cancelled.");
    project.run("apply").exits(1).says("-auto-approve");
    project.run_with_input("apply -input=false", "yes\n").exits(1).says("-auto-approve");
    project.run("apply -json").exits(1).says("\"type\":\"diagnostic\"").says("auto-approve required");
    assert!(!project.path("terraform.tfstate").exists());
    project.run_with_input("apply", "yes\r\n").exits(0).says("2 added");
    project.run("apply").exits(0).says("No changes.");
    project.run_with_input("destroy", "no\n").exits(1).says("Destroy cancelled.");
    assert_eq!(project.objects().len(), 2);
}

#[test]
fn a_required_variable_is_asked_for_unless_input_is_off() {
    let project =
        Project::new("variable \"size\" {\n  description = \"How many\"\n}\noutput \"o\" { value = var.size }");
    project.run_with_input("apply", "7\nyes\n").exits(0).says("var.size How many").says("o = \"7\"");
    Ran::of(project.command("plan").env("TF_INPUT", "0")).exits(1).never_says("Enter a value").says("main.tf:1");
}

#[test]
fn a_saved_plan_is_private_and_carries_its_configuration() {
    let project = Project::new(TWO);
    project.write("saved", "an older file").run("plan -var v=planned -out=saved").exits(0);
    assert_eq!(project.path("saved").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    project.write("main.tf", "half an edit {");
    for flags in ["-var v=other", "-destroy", "-target=terraform_data.b", "-replace=terraform_data.a"] {
        project.run(&format!("apply {flags} saved")).exits(1).says("new plan");
    }
    Ran::of(project.command("apply saved").env("TF_WORKSPACE", "other")).exits(1).says("another workspace");
    Ran::of(project.command("apply -var v=planned saved").env("TF_VAR_v", "ignored")).exits(0).says("v = \"planned\"");
    project.run("apply saved").exits(1).says("Saved plan is stale");
    project.write("peer", b"PK\x03\x04").run("apply peer").exits(1).says("Terraform or OpenTofu plan");
}

#[test]
fn a_failed_plan_replaces_the_saved_one_and_cannot_be_applied() {
    let project = Project::new(TWO);
    project.run("plan -out=saved").exits(0);
    project.write("more.tf", "output \"n\" { value = tonumber(var.v) }").run("plan -out=saved").exits(1);
    project.run("apply saved").exits(1).says("Cannot apply incomplete plan");
}

#[test]
fn a_saved_plan_is_encrypted_when_the_configuration_says_so() {
    let project = Project::new(TWO);
    project.run("plan -out=plain").exits(0);
    let encryption = r#"
        variable "passphrase" { sensitive = true }
        terraform {
          encryption {
            key_provider "pbkdf2" "k" {
              passphrase = var.passphrase
              iterations = 200000
            }
            method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
            plan { method = method.aes_gcm.m }
          }
        }"#;
    project.write("encryption.tf", encryption).write("terraform.tfvars", "passphrase = \"sixteen characters or more\"");
    project.run("plan -var v=MARKER -out=saved").exits(0);
    assert!(project.read("saved").contains("encrypted_data") && !project.read("saved").contains("MARKER"));
    project.run("apply plain").exits(1).says("not encrypted");
    project.run("apply saved").exits(0).says("MARKER");
}

#[test]
fn address_files_read_the_same_however_they_were_saved() {
    let project = Project::new(TWO);
    project.write("list", "\u{feff}# chosen\r\n\r\n\tterraform_data.b \r\n");
    project
        .run("plan -target-file=list")
        .exits(0)
        .says("terraform_data.b will be")
        .never_says("terraform_data.a will be");
    project
        .run("plan -exclude-file=list")
        .exits(0)
        .says("terraform_data.a will be")
        .never_says("terraform_data.b will be");
    project.write("list", "terraform_data.a\nb\n").run("plan -target-file=list").exits(1).says("list:2");
    project.write("list", "# spared\rterraform_data.a\r").run("destroy -exclude-file=list").exits(1).says("CR alone");
    project.write("list", "# nothing\n").run("destroy -auto-approve -target-file=list").exits(1).says("no address");
}

#[test]
fn contradictory_flags_are_refused() {
    let project = Project::new(TWO);
    for flags in [
        "-destroy -refresh-only",
        "-refresh-only -refresh=false",
        "-destroy -replace=terraform_data.a",
        "-target=terraform_data.a -exclude=terraform_data.b",
        "-empty-state -out=saved",
    ] {
        project.run(&format!("plan {flags}")).exits(1).says("Incompatible");
    }
    project.run("plan -parallelism=0").exits(1).says("1 or more");
    Ran::of(project.command("plan").env("TERRANE_DEFER", "never")).exits(1).says("TERRANE_DEFER");
}

#[test]
fn an_empty_state_plan_reads_no_state() {
    let project = Project::new(TWO);
    project.write("terraform.tfstate", "damaged").run("plan -empty-state -detailed-exitcode").exits(2).says("2 to add");
}

#[test]
fn generated_configuration_goes_only_to_a_new_file() {
    let project = Project::new("import {\n  to = random_integer.n\n  id = \"5,1,9\"\n  provider = random\n}\n");
    project.init().run("plan -generate-config-out=new.tf").exits(0).says("1 to import");
    project.run("plan -generate-config-out=new.tf").exits(1).says("already exists");
    project.run("apply -auto-approve").exits(0).says("1 imported, 0 added, 0 changed");
}

#[test]
fn validate_counts_in_json_and_needs_no_variables() {
    let project = Project::new("variable \"needed\" {}\noutput \"o\" { value = var.needed }");
    assert_eq!(project.run("validate -json").exits(0).json()["valid"], true);
    let report = project.write("bad.tf", "\nlocals { a = }").run("validate -json").exits(1).json();
    assert_eq!((&report["error_count"], &report["diagnostics"][0]["range"]["start"]["line"]), (&1.into(), &2.into()));
}

#[test]
fn the_console_answers_each_piped_entry_until_an_error() {
    let project = Project::new(TWO);
    let ran = project.run_with_input("console", "# note\r\nlength([1,\r\n2])\r\nterraform_data.a.input\nvar.w\n3\n");
    assert_eq!(ran.exits(1).says("Did you mean").stdout, "2\n(known after apply)\n");
    assert_eq!(project.run_with_input("console -plan", "terraform_data.a.input").exits(0).stdout, "\"default\"\n");
}

#[test]
fn metadata_describes_functions_as_the_peers_do() {
    let listing = Project::new("").run("metadata functions -json").exits(0).json();
    let signatures = &listing["function_signatures"];
    assert_eq!(signatures["core::abs"]["parameters"][0]["type"], "number");
    assert_eq!(signatures["lookup"]["variadic_parameter"]["is_nullable"], true);
    assert!(signatures["try"].is_object() && signatures["type"].is_null());
}
