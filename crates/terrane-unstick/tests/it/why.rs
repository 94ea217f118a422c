//! Each test sets a scene, and reads the chains that `why` gives.

use terrane_engine::{Input, PlanOptions};
use terrane_provider::testing::TestProviders;
use terrane_state::State;
use terrane_unstick::why::{Question, explain};
use terrane_value::Value;

use crate::{apply, engine, plan};

#[derive(Default)]
struct Scene {
    text: String,
    cloud: TestProviders,
    state: State,
    options: PlanOptions,
}

impl Scene {
    /// The text's first line is left out, so that the next is line 1.
    fn new(text: &str) -> Self {
        Self { text: text.lines().skip(1).map(str::trim).collect::<Vec<_>>().join("\n"), ..Self::default() }
    }

    fn set(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.options.variables.insert(name.into(), Input { value: value.into(), span: None });
        self
    }

    fn applied(mut self) -> Self {
        self.state = apply(&engine(&self.text, &self.cloud), &self.state, &self.options);
        self
    }

    fn why(&self, question: &str) -> String {
        let engine = engine(&self.text, &self.cloud);
        let plan = terrane_engine::Draft::Sound(plan(&engine, &self.state, &self.options));
        match explain(&engine, &plan, &self.state, &self.options.variables, &Question::parse(question).unwrap()) {
            Ok(it) => it.answers.iter().map(|answer| format!("\n{}{}", answer.outcome.name(), answer.chain)).collect(),
            Err(errors) => errors.to_string(),
        }
    }

    fn refusal(mut self) -> String {
        self.options.defer = false;
        engine(&self.text, &self.cloud).plan(&self.state, &self.options).diagnostics.to_string()
    }
}

const THROUGH_MODULES: &str = r#"
    resource "test_thing" "vpc" { count = 2 }
    resource "test_thing" "other" {}
    locals {
      settings = merge({ owner = test_thing.other.id }, {
        vpcs  = [for vpc in test_thing.vpc : { id = vpc.id, out = vpc.output }]
        spare = test_thing.vpc[1].id
      })
    }
    module "wall" {
      source   = "./wall"
      for_each = { a = local.settings }
      settings = each.value
    }
    resource "test_thing" "after" { depends_on = [module.wall] }
    --- wall/main.tf
    variable "settings" {}
    resource "test_thing" "rule" { for_each = { for vpc in var.settings.vpcs : vpc.id => var.settings.owner } }"#;

#[test]
fn refused_keys_carry_their_chain() {
    let error = Scene::new(THROUGH_MODULES).refusal();
    assert!(error.contains("local.settings.vpcs[*].id comes from test_thing.vpc (main.tf:5)"), "{error}");
    let error = Scene::new("\nlocals { id = uuid() }\nresource \"test_thing\" \"a\" { for_each = toset([local.id]) }")
        .refusal();
    assert!(error.contains("local.id comes from uuid(), which gives a new result on every run (main.tf:1)"), "{error}");
}

#[test]
fn no_secret_is_shown() {
    let scene = Scene::new(
        r#"
        variable "secret" { sensitive = true }
        variable "plain" {}
        locals { keyed = { (var.secret) = 1 } }
        resource "test_thing" "a" {
          name   = "a"
          value  = var.secret
          secret = var.plain
          tags   = local.keyed
        }
        resource "test_thing" "b" { value = "${test_thing.a.secret}${test_thing.a.tags[var.secret]}" }
        output "all" {
          value     = { (var.plain) = test_thing.a }
          sensitive = true
        }"#,
    );
    let scene =
        scene.set("secret", "hush-1").set("plain", "hush-2").applied().set("secret", "hush-3").set("plain", "hush-4");
    scene.cloud.drift("a", "secret", "hush-5");
    for question in
        ["test_thing.a", "test_thing.b", "output.all", "local.keyed", "test_thing.a.secret", "local.keyed[var.secret]"]
    {
        let answer = scene.why(question);
        assert!(answer.contains("(sensitive value)") && !answer.contains("hush"), "{answer}");
    }
}

#[test]
fn a_mistyped_address_gets_the_nearest() {
    let scene = Scene::new(THROUGH_MODULES);
    let cases = [
        ("test_thing.othr", "test_thing.other"),
        ("module.wal", "module.wall"),
        ("test_thing.vpc[2]", "test_thing.vpc[0]"),
        ("test_thing.rule", "module.wall.test_thing.rule"),
        ("local.setings", "settings"),
    ];
    for (given, meant) in cases {
        assert!(scene.why(given).contains(&format!("Did you mean `{meant}`?")), "{}", scene.why(given));
    }
}

#[test]
fn references_that_fan_out_are_followed_once() {
    let locals: String = (1..60)
        .map(|n| {
            format!(
                "locals {{\nl{n} = \"${{local.l{0}}}${{local.r{0}}}\"\nr{n} = \"${{local.l{0}}}${{local.r{0}}}\"\n}}\n",
                n - 1
            )
        })
        .collect();
    let scene = Scene::new(&format!(
        "\nresource \"test_thing\" \"a\" {{}}\nlocals {{\nl0 = test_thing.a.id\nr0 = local.l0\n}}\n{locals}"
    ));
    let answer = scene.why("local.l59");
    assert!(answer.contains("test_thing.a.id is decided") && answer.lines().count() < 250, "{answer}");
}
