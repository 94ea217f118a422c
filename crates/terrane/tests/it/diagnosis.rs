//! Changes that keep coming back, inconsistent plans, `-verify`, `-profile` and the log, with real plugins.

use serde_json::Value as Json;

use crate::support::{Emulator, Project, Ran};

#[test]
fn an_impure_trigger_comes_back_after_a_saved_plan_and_fails_verification() {
    let project = Project::new("resource \"null_resource\" \"a\" {\n  triggers = { at = uuid() }\n}\n");
    project.init().run("plan -out=saved").exits(0).never_says("coming back");
    let ran = project.run("apply -verify saved").exits(2).says("Apply complete!").says("Not verified");
    ran.says("keeps coming back: the configuration is impure").says("uuid() at main.tf:2");
    project.run("destroy -auto-approve").exits(0).never_says("coming back");
}

#[test]
fn a_file_that_is_rewritten_twice_comes_back() {
    let project = Project::new("resource \"local_file\" \"a\" {\n  filename = \"a.txt\"\n  content = \"mine\"\n}\n");
    project.init().run("apply -auto-approve").exits(0);
    project.write("a.txt", "theirs").run("apply -auto-approve -verify").exits(0).never_says("coming back");
    project.write("a.txt", "theirs").run("plan").exits(0).says("keeps coming back: something else deletes or rewrites");
}

#[test]
fn the_aws_provider_respells_a_number_and_changes_its_plan() {
    let main = r#"
        resource "aws_cloudwatch_log_group" "logs" { name = "logs" }
        resource "aws_cloudwatch_log_metric_filter" "errors" {
          name           = "errors"
          pattern        = "ERROR"
          log_group_name = aws_cloudwatch_log_group.logs.name
          metric_transformation {
            name          = "errors"
            namespace     = "shop"
            value         = "1"
            default_value = "1.50"
          }
        }
        resource "terraform_data" "copy" {
          input = aws_cloudwatch_log_metric_filter.errors.metric_transformation[0].default_value
        }"#;
    let (project, emulator) = (Project::new(main), Emulator::start());
    project.init();
    let run = |arguments: &str| Ran::of(project.command(arguments).envs(emulator.environment()));
    let mut apply = project.command("apply -auto-approve");
    apply.envs(emulator.environment()).env("TF_LOG_PROVIDER", "debug").env("TF_LOG_PATH", "log");
    (Ran::of(&mut apply).exits(1).says("Input changed since the plan"))
        .says("aws_cloudwatch_log_metric_filter.errors, for which the provider hashicorp/aws")
        .says("`metric_transformation[0].default_value` was \"1.50\", but is now \"1.5\"");
    let log = project.read("log");
    let request = log.lines().find(|line| line.contains("HTTP Request Sent") && line.contains("PutMetricFilter"));
    assert!(request.unwrap().ends_with(" address=aws_cloudwatch_log_metric_filter.errors"));

    run("plan").exits(0).says("keeps coming back: the provider stores another spelling").says("stores it: \"1.5\"");
    project.write("main.tf", main.replace("1.50", "1.5"));
    run("apply -auto-approve -verify").exits(0).says("Verified").never_says("coming back");

    // No argument of a resource changes here, so it is the provider's plan that does.
    project.write("provider.tf", "provider \"aws\" {\n  default_tags { tags = { team = file(\"team\") } }\n}\n");
    project.write("team", "red");
    run("plan -out=saved").exits(0);
    project.write("team", "blue");
    let ran = run("apply saved").exits(1).says("Provider produced inconsistent final plan").never_says("Input changed");
    ran.says("`tags_all[\"team\"]` was \"red\", but is now \"blue\"").says("`provider` block reads the file \"team\"");
}

#[test]
fn a_file_and_a_data_source_are_each_blamed_for_their_own_instance() {
    let project = Project::new(
        r#"resource "local_file" "direct" {
          filename = "direct.txt"
          content  = templatefile("${path.module}/${"first"}.tpl", {})
        }
        resource "terraform_data" "delay" {}
        data "local_file" "chosen" {
          filename   = file("choice")
          depends_on = [terraform_data.delay]
        }
        resource "local_file" "indirect" {
          filename = "indirect.txt"
          content  = data.local_file.chosen.filename
        }"#,
    );
    project.write("first.tpl", "one").write("choice", "first.tpl").init().run("plan -out=saved").exits(0);
    let ran = project.write("first.tpl", "two").write("choice", "main.tf").run("apply saved").exits(1);
    (ran.says("the file \"./first.tpl\" through templatefile()").says("the data source data.local_file.chosen"))
        .says("hashicorp/local 2.")
        .never_says("bug in the provider");
    assert!(!project.path("direct.txt").exists() && !project.path("indirect.txt").exists());
}

#[test]
fn an_apply_from_another_directory_is_blamed_on_that() {
    let project = Project::new("resource \"null_resource\" \"a\" {\n  triggers = { at = path.cwd }\n}\n");
    project.write("other/file", "").init().run("plan -out=saved").exits(0);
    let ran = Ran::of(project.command("-chdir=.. apply saved").current_dir(project.path("other"))).exits(1);
    ran.says("Input changed since the plan").says("path.cwd, which depends on where").never_says("init -upgrade");
}

#[test]
fn verification_keeps_to_the_targets_and_repeats_no_replacement() {
    let project = Project::new(
        r#"resource "terraform_data" "a" {}
        resource "terraform_data" "b" {}
        check "state" {
          data "terraform_remote_state" "own" { backend = "local" }
          assert {
            condition     = data.terraform_remote_state.own.backend == "local"
            error_message = "It has moved."
          }
        }"#,
    );
    for flags in ["-target=terraform_data.a", "-replace=terraform_data.a", "-refresh-only", "-destroy"] {
        project.run(&format!("apply -auto-approve -verify {flags}")).exits(0).says("Verified");
    }
    project.write("main.tf", "output \"now\" { value = uuid() }").run("apply -auto-approve -verify").exits(2);
}

#[test]
fn a_profile_is_an_event_of_the_stream_and_its_trace_nests() {
    let project = Project::new(
        r#"resource "terraform_data" "first" {
          input = sensitive("MARKER")
          provisioner "local-exec" { command = "true" }
        }
        resource "terraform_data" "second" { for_each = toset([terraform_data.first.id]) }"#,
    );
    project.run("plan").exits(0).never_says("Profile");
    project.run("plan -profile=false").exits(0).never_says("Profile");
    project
        .run("plan -profile -concise")
        .exits(0)
        .says("Critical path of the plan")
        .says("-refresh=false would save nothing");
    let ran = project.run("apply -auto-approve -json -profile=trace.json").exits(0);
    let mut events = ran.stdout.lines().map(|line| serde_json::from_str::<Json>(line).unwrap());
    let profile = &events.find(|event| event["type"] == "profile").unwrap()["profile"];
    let walks: Vec<_> = profile["walks"].as_array().unwrap().iter().map(|walk| &walk["phase"]).collect();
    assert_eq!(walks, ["plan", "apply", "plan", "apply"]);
    assert_eq!(profile["resource_types"][0]["count"], 4);

    assert!(!project.read("trace.json").contains("MARKER"));
    let trace: Json = serde_json::from_str(&project.read("trace.json")).unwrap();
    let slice = |name: &str| {
        let event = trace["traceEvents"].as_array().unwrap().iter().find(|event| event["name"] == name).unwrap();
        let [row, start, length] = ["tid", "ts", "dur"].map(|field| event[field].as_u64().unwrap());
        (row, start, start + length)
    };
    let (outer, inner) = (slice("create terraform_data.first"), slice("provision terraform_data.first"));
    assert!(outer.0 == inner.0 && outer.1 <= inner.1 && inner.2 <= outer.2);
}

#[test]
fn a_trace_that_cannot_be_written_stops_the_run_before_it_acts() {
    let project = Project::new("resource \"terraform_data\" \"a\" {}");
    project.run("plan -out=saved -profile=trace.json").exits(0);
    project.run("plan -profile=trace.json").exits(0);
    for path in ["missing/trace.json", "main.tf", "terraform.tfstate", "saved"] {
        project.run(&format!("apply -auto-approve -profile={path}")).exits(1).says("Failed to write the trace");
    }
    assert!(project.read("main.tf").contains("terraform_data") && !project.path("terraform.tfstate").exists());
}

#[test]
fn a_split_needs_no_state_and_names_the_line_of_each_crossing() {
    let project = Project::new(
        "resource \"terraform_data\" \"base\" { count = 3 }\n\
         resource \"terraform_data\" \"app\" {\n  count = 3\n  input = terraform_data.base[0].id\n}\n",
    );
    project.run("graph -split").exits(0).says("too closely tied");
    project.run("apply -auto-approve").exits(0);
    project
        .run("graph -split")
        .exits(0)
        .says("Needs of group 1: terraform_data.base.id, for terraform_data.app (main.tf:4)");
    let split = project.run("graph -split -json").exits(0).json();
    assert_eq!((&split["groups"][1]["instances"], &split["references"][0]["to_group"]), (&3.into(), &0.into()));
    project.write("terraform.tfstate", "{").run("graph -split").exits(0).says("sized without the state");
    project.run("graph -json").exits(1).says("-json needs -split");
}

#[test]
fn a_providers_lines_name_the_right_instance_while_calls_overlap() {
    let project = Project::new(
        "resource \"null_resource\" \"a\" {\n  count = 12\n  triggers = { \"key${count.index}\" = \"x\" }\n}\n",
    );
    let ran = Ran::of(project.init().command("apply -auto-approve").env("TF_LOG_PROVIDER", "debug")).exits(0);
    for index in 0..12 {
        let lines: Vec<_> = ran.stderr.lines().filter(|line| line.contains(&format!("key{index}\\\""))).collect();
        assert!(
            !lines.is_empty() && lines.iter().all(|line| line.ends_with(&format!("address=null_resource.a[{index}]")))
        );
    }
}
