//! Each kind of bad input gives its cause and place, exits 1 and changes nothing.

use std::os::unix::fs::PermissionsExt;

use crate::support::{Project, Ran, TERRANE};

const ONE: &str = "resource \"terraform_data\" \"a\" {}\n";

fn refused(main: &str) -> Ran {
    let project = Project::new(main);
    let ran = project.run("apply -auto-approve -input=false").exits(1);
    assert!(!project.path("terraform.tfstate").exists() || project.objects().is_empty());
    ran
}

#[test]
fn mistakes_in_a_configuration_name_their_line() {
    refused("locals {\n  a = (1 +\n}\n").says("main.tf");
    refused("variable \"name\" { default = 1 }\noutput \"o\" { value = var.nmae }")
        .says("main.tf:2")
        .says("Did you mean");
    refused("resource \"terraform_data\" \"a\" {\n  inptu = 1\n}").says("main.tf:2").says("Did you mean `input`?");
    refused("\nvariable \"needed\" {}").says("No value for required variable").says("main.tf:2").says("-var");
    refused("locals {\n  a = local.b\n  b = local.a\n}").says("Cycle").says("main.tf:2").says("main.tf:3");
}

#[test]
fn an_empty_directory_is_not_planned() {
    let project = Project::new(ONE);
    project.run("apply -auto-approve").exits(0);
    std::fs::remove_file(project.path("main.tf")).unwrap();
    project.run("apply -auto-approve").exits(1).says("No configuration files");
    project.run("destroy -auto-approve").exits(0).says("1 destroyed");
}

#[test]
fn a_missing_provider_points_to_init() {
    refused("resource \"random_id\" \"a\" { byte_length = 1 }").says("hashicorp/random").says("terrane init");
}

#[test]
fn a_provider_that_crashes_is_named_with_what_it_said() {
    let project = Project::new("resource \"null_resource\" \"a\" {}");
    let program = "plugins/terraform-provider-null";
    project.write(program, "#!/bin/sh\necho 'panic: out of cheese' >&2\nexit 2\n");
    std::fs::set_permissions(project.path(program), std::fs::Permissions::from_mode(0o755)).unwrap();
    project.write("cli.tfrc", "provider_installation {\n  dev_overrides { \"hashicorp/null\" = \"plugins\" }\n}\n");
    let mut plan = project.command("plan");
    Ran::of(plan.env("TF_CLI_CONFIG_FILE", project.path("cli.tfrc"))).exits(1).says("null").says("out of cheese");
}

#[test]
fn a_failed_apply_keeps_what_it_made() {
    let project = Project::new(
        r#"
        resource "terraform_data" "a" {}
        resource "terraform_data" "b" {
          input = terraform_data.a.id
          provisioner "local-exec" { command = "exit 7" }
        }
        resource "terraform_data" "c" { input = terraform_data.b.id }
        "#,
    );
    project.run("apply -auto-approve").exits(1).says("main.tf:5");
    assert_eq!(project.objects(), ["terraform_data.a", "terraform_data.b"]);
}

#[test]
fn a_damaged_state_is_refused_and_left_as_it_is() {
    let project = Project::new(ONE);
    project.run("apply -auto-approve").exits(0);
    let sound = project.read("terraform.tfstate");
    for damaged in
        [String::new(), sound[..sound.len() / 2].to_owned(), sound.replace("\"version\": 4", "\"version\": 5")]
    {
        project.write("terraform.tfstate", &damaged);
        project.run("apply -auto-approve").exits(1).says("terraform.tfstate");
        assert_eq!(project.read("terraform.tfstate"), damaged);
    }
}

#[test]
fn bad_requests_leave_the_state_alone() {
    let project = Project::new("resource \"random_integer\" \"a\" {\n  min = 1\n  max = 9\n}\n");
    project.init().run("apply -auto-approve").exits(0);
    let before = project.read("terraform.tfstate");
    project.run("apply -auto-approve -var-file=absent.tfvars").exits(1).says("absent.tfvars");
    project.run("apply -auto-approve -target=random_integer").exits(1).says("Invalid target");
    project.run("apply -auto-approve -replace=random_integer.a[").exits(1).says("-replace");
    project.run("import random_integer.a 5,1,9").exits(1).says("already managed");
    project.run("import random_integer.b 5,1,9").exits(1).says("random_integer.b");
    let moved = |to: &str| format!("moved {{\n  from = random_integer.old\n  to = random_integer.{to}\n}}\n");
    project.write("extra.tf", moved("a") + &moved("b"));
    project.run("apply -auto-approve").exits(1).says("Ambiguous move statements").says("extra.tf");
    let missing = "import {\n  to = random_integer.b\n  id = \"nonsense\"\n}\n";
    project.write("extra.tf", format!("{missing}resource \"random_integer\" \"b\" {{\n  min = 1\n  max = 9\n}}\n"));
    project.run("apply -auto-approve").exits(1);
    assert_eq!(project.read("terraform.tfstate"), before);
}

#[test]
fn a_plan_is_not_saved_over_the_configuration() {
    let project = Project::new(ONE);
    project.run("plan -out=main.tf").exits(1).says("configuration file");
    assert_eq!(project.read("main.tf"), ONE);
    project.run("plan -out=absent/tfplan").exits(1).says("Failed to write plan file").says("absent/tfplan");
}

#[test]
fn an_address_that_lacks_its_key_is_told_so() {
    let project = Project::new(&format!("{ONE}resource \"terraform_data\" \"b\" {{ count = 1 }}"));
    project.run("apply -auto-approve").exits(0);
    project.run("taint terraform_data.b").exits(1).says("'terraform_data.b[0]'").never_says("terraform_data.a");
}

#[test]
fn what_would_exhaust_memory_is_refused_within_4_gb() {
    let output = |value: &str| format!("output \"o\" {{\n  value = {value}\n}}\n");
    let within_limit = |project: &Project, command: &str| {
        let script = format!("ulimit -v 4194304 2>/dev/null; exec \"$0\" {command}");
        Ran::of(project.program("sh").args(["-c", &script, TERRANE]))
    };
    for (main, cause) in [
        (output(&format!("{}1{}", "[".repeat(100_000), "]".repeat(100_000))), "deep"),
        ("resource \"terraform_data\" \"a\" {\n  count = 1e9\n}\n".into(), "limit"),
        (output("range(1e12)"), "1024"),
        (output("setproduct(range(1000), range(1000), range(1000), range(1000))"), "4,000,000"),
        (output(r#"indent(1e6, replace(format("%1000000s", ""), " ", "\n"))"#), "256 MiB"),
        (output(r#"replace(format("%1000000s", ""), " ", format("%1000000s", ""))"#), "256 MiB"),
        (output(r#"replace(format("%1000s", ""), "/ /", format("%1000000s", ""))"#), "256 MiB"),
        (output(r#"join(format("%1000000s", ""), range(1000))"#), "256 MiB"),
        (output("templatefile(\"self.tftpl\", {})"), "templatefile"),
    ] {
        let project = Project::new(&main);
        project.write("self.tftpl", "${templatefile(\"self.tftpl\", {})}");
        within_limit(&project, "plan").exits(1).says(cause).says("main.tf:2");
    }
    within_limit(&Project::new("module \"again\" {\n  source = \"./\"\n}\n"), "init").exits(1).says("main.tf:");
    let sound = Project::new("resource \"terraform_data\" \"a\" {\n  count = 50\n}\n");
    within_limit(&sound, "apply -auto-approve").exits(0).says("50 added");
}

#[test]
fn a_value_that_doubles_through_locals_is_refused_where_it_passes_the_limit() {
    for double in
        ["[X, X]", "{ a = X, b = X }", "try([for i in [1, 2] : X], null)", "concat([X], [X])", "true ? null : [X, X]"]
    {
        let step = |n: usize| format!("  v{n} = {}\n", double.replace('X', &format!("local.v{}", n - 1)));
        let steps: String = (1..=60).map(step).collect();
        refused(&format!("locals {{\n  v0 = 1\n{steps}}}\noutput \"o\" {{ value = local.v60 }}\n"))
            .says("Value too large")
            .says(&format!("= {}", &double[..double.find('X').unwrap()]));
    }
}

#[test]
fn another_encoding_is_named() {
    let project = Project::new(ONE);
    let utf16: Vec<u8> = "\u{feff}a = 1\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    project.write("terraform.tfvars", utf16).run("plan").exits(1).says("terraform.tfvars").says("UTF-");
}
