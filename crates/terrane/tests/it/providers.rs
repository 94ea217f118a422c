//! Real plugins, as the program runs them: their schemas, their logs and the cache.

use crate::support::{Project, Ran};

const PET: &str = r#"
resource "random_pet" "a" {
  count   = 2
  keepers = { secret = sensitive("hunter2") }
}
resource "terraform_data" "b" {}
"#;

#[test]
fn schemas_are_printed_and_then_come_from_the_cache() {
    let project = Project::new(PET);
    project.init().run("providers schema").exits(1).says("-json");
    let variables = [("TF_LOG_CORE", "debug".into()), ("TERRANE_CACHE_DIR", project.path("cache"))];
    let schemas = || Ran::of(project.command("providers schema -json").envs(variables.clone())).exits(0);
    let report = schemas().says("called GetProviderSchema").json();
    let providers = report["provider_schemas"].as_object().unwrap();
    assert_eq!(
        Vec::from_iter(providers.keys()),
        ["registry.opentofu.org/hashicorp/random", "terraform.io/builtin/terraform"]
    );
    assert_eq!(schemas().never_says("called GetProviderSchema").json(), report);
}

#[test]
fn each_call_is_logged_with_its_address_and_no_value() {
    let project = Project::new(PET);
    project.init();
    let core = Ran::of(project.command("apply -auto-approve").env("TF_LOG_CORE", "trace")).exits(0);
    core.says("called ApplyResourceChange address=random_pet.a[1]").never_says("hunter2").never_says("] provider: ");

    let quiet = Ran::of(project.command("plan").env("TF_LOG_PROVIDER", "trace").env("TF_LOG_PATH", "log")).exits(0);
    assert_eq!(quiet.stderr, "");
    let log = project.read("log");
    assert!(
        log.contains("[TRACE] provider: random: ")
            && log.contains("tf_rpc=\"ReadResource\"")
            && !log.contains("terrane_")
    );
}

#[test]
fn rewriting_the_lock_file_keeps_the_mark_that_chooses_opentofus_plan_json() {
    for (writer, marked) in [("tofu", true), ("terraform", false)] {
        let project = Project::new(PET);
        project.write(".terraform.lock.hcl", format!("# Written by \"{writer} init\".\n"));
        let lock = project.init().read(".terraform.lock.hcl");
        assert!(lock.contains("hashicorp/random"), "{lock}");
        assert_eq!(lock.lines().next().unwrap().contains("\"tofu init\""), marked, "{lock}");
    }
}
