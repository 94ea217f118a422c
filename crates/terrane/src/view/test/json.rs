//! Tests as Terraform's stream of JSON lines.

use serde_json::{Value as Json, json};
use terrane_base::{Diagnostic, Name, plural};
use terrane_config::{Config, TestFile, TestRun};
use terrane_eval::SECRETS;
use terrane_provider::Providers;
use terrane_testing::{Product, Status};

use super::{FileReport, Leftover, RunReport, TestView, counts, summary, verdict};
use crate::ui::Ui;
use crate::view::json as documents;
use crate::view::run::json::{diagnostic_line, line, version_line};

pub struct Stream(Ui);

impl Stream {
    pub fn new(ui: Ui) -> Self {
        ui.print(version_line());
        Self(ui)
    }

    /// `fields` gains the body, under the name of its kind.
    fn emit(&self, kind: &str, message: &str, mut fields: Json, body: Json) {
        fields[kind] = body;
        self.0.print(line(kind, message, fields));
    }

    fn file(&self, path: &str, word: &str, mut body: Json) {
        body["path"] = json!(path);
        self.emit("test_file", &format!("{path}... {word}"), json!({"@testfile": path}), body);
    }

    fn run(&self, file: &TestFile, run: &Name, word: &str, mut body: Json) {
        (body["path"], body["run"]) = (json!(file.path), json!(run));
        self.emit("test_run", &format!("  \"{run}\"... {word}"), place(file, run), body);
    }
}

fn place(file: &TestFile, run: &Name) -> Json {
    json!({"@testfile": file.path, "@testrun": run})
}

fn name(status: Status) -> &'static str {
    if status == Status::Error { "error" } else { verdict(status) }
}

impl TestView for Stream {
    fn diagnostics(&self, about: Option<(&TestFile, &Name)>, diagnostics: &[Diagnostic]) {
        for diagnostic in diagnostics {
            self.0.print(diagnostic_line(diagnostic, about.map_or(json!({}), |(file, run)| place(file, run))));
        }
    }

    fn note(&self, text: &str) {
        self.0.print(line("log", text.trim(), json!({})));
    }

    fn begin(&self, files: &[&TestFile]) {
        let runs = files.iter().map(|file| file.runs.len()).sum();
        let message = format!("Found {} and {}", plural(files.len(), "file"), plural(runs, "run block"));
        let names = files.iter().map(|file| (&file.path, Json::from_iter(file.runs.iter().map(|run| &*run.name))));
        self.emit("test_abstract", &message, json!({}), names.collect());
    }

    fn file_started(&self, file: &TestFile) {
        self.file(&file.path, "in progress", json!({"progress": "starting"}));
    }

    fn run_started(&self, file: &TestFile, run: &TestRun) {
        self.run(file, &run.name, "in progress", json!({"progress": "starting", "elapsed": 0}));
    }

    fn run_finished(&self, file: &TestFile, run: &RunReport) {
        self.run(file, &run.name, verdict(run.status), json!({"progress": "complete", "status": name(run.status)}));
    }

    fn product(
        &self,
        (file, run): (&TestFile, &TestRun),
        product: &Product,
        config: &Config,
        providers: &dyn Providers,
    ) -> Result<(), Diagnostic> {
        let (what, body) = match product {
            Product::Plan(plan) => {
                let Json::Object(mut body) = json!(documents::plan(plan, config, providers)?) else { return Ok(()) };
                let version = body.remove("format_version");
                body.retain(|key, _| PLAN_PARTS.contains(&key.as_str()));
                body.insert("plan_format_version".into(), json!(version));
                let mut body = Json::Object(body);
                withhold_in_plan(&mut body);
                ("plan", body)
            }
            Product::State(state) => {
                let mut whole = json!(documents::state(state, providers)?);
                let mut body = whole["values"].take();
                body["state_format_version"] = whole["format_version"].take();
                withhold_in_state(&mut body);
                ("state", body)
            }
        };
        self.emit(
            &format!("test_{what}"),
            &format!("-verbose flag enabled, printing {what}"),
            place(file, &run.name),
            body,
        );
        Ok(())
    }

    fn cleaning_up(&self, file: &TestFile, run: Option<&TestRun>) {
        match run {
            None => self.file(&file.path, "tearing down", json!({"progress": "teardown"})),
            Some(run) => self.run(file, &run.name, "tearing down", json!({"progress": "teardown", "elapsed": 0})),
        }
    }

    fn left_over(&self, file: &TestFile, leftover: &Leftover) {
        if let Some(advice) = leftover.advice(&file.path) {
            let objects = leftover.objects.iter().map(|addr| match &addr.deposed {
                Some(key) => json!({"instance": addr.instance, "deposed_key": key}),
                None => json!({"instance": addr.instance}),
            });
            let mut fields = place(file, &leftover.run);
            fields["@level"] = json!("error");
            let saved_to = leftover.saved_to.as_ref().map(|path| path.to_string_lossy());
            let body = json!({"failed_resources": Json::from_iter(objects), "state_file": saved_to});
            self.emit("test_cleanup", &advice, fields, body);
        }
        self.diagnostics(Some((file, &leftover.run)), &leftover.diagnostics);
    }

    fn file_finished(&self, file: &FileReport) {
        self.file(&file.path, verdict(file.status()), json!({"progress": "complete", "status": name(file.status())}));
    }

    fn end(&self, files: &[FileReport], status: Status) {
        let ([passed, failed, errored, skipped], (title, text)) = (counts(files), summary(files, status));
        let body =
            json!({"status": name(status), "passed": passed, "failed": failed, "errored": errored, "skipped": skipped});
        self.emit("test_summary", &format!("{title} {text}"), json!({}), body);
    }
}

const PLAN_PARTS: [&str; 5] =
    ["output_changes", "resource_changes", "resource_drift", "deferred_changes", "relevant_attributes"];

/// The documents of `show -json` hold secrets and say which they are. These lines go to logs, so each becomes null.
fn withhold_in_plan(plan: &mut Json) {
    for list in ["resource_changes", "resource_drift", "deferred_changes"] {
        for entry in each(plan, list) {
            let entry = if list == "deferred_changes" { &mut entry["resource_change"] } else { entry };
            let copies = entry["type"] == "terraform_data";
            withhold_in_change(&mut entry["change"], copies);
        }
    }
    each(plan, "output_changes").for_each(|change| withhold_in_change(change, false));
}

fn withhold_in_change(change: &mut Json, copies: bool) {
    // A value that is secret on one side only is often the same on both.
    for values in ["before", "after"] {
        withhold(change, values, "before_sensitive", copies);
        withhold(change, values, "after_sensitive", copies);
    }
}

fn withhold_in_state(state: &mut Json) {
    each(state, "outputs").for_each(|output| withhold(output, "value", "sensitive", false));
    state.get_mut("root_module").into_iter().for_each(withhold_in_module);
}

fn withhold_in_module(module: &mut Json) {
    for resource in each(module, "resources") {
        let copies = resource["type"] == "terraform_data";
        withhold(resource, "values", "sensitive_values", copies);
    }
    each(module, "child_modules").for_each(withhold_in_module);
}

/// `copies` is for `terraform_data`, whose `output` repeats its `input` without the marks.
fn withhold(holder: &mut Json, values: &str, mask: &str, copies: bool) {
    let mut mask = holder[mask].clone();
    if copies && let Some(input) = mask.get("input").cloned() {
        mask["output"] = input;
    }
    holder.get_mut(values).into_iter().for_each(|values| blank(values, &mask));
    // An identity bears no marks, though it may repeat a secret argument.
    holder.as_object_mut().into_iter().for_each(|fields| fields.retain(|key, _| !key.ends_with("identity")));
}

fn blank(value: &mut Json, mask: &Json) {
    match value {
        _ if *mask == true => *value = Json::Null,
        Json::String(text) if SECRETS.is_in_text(text) => *value = Json::Null,
        Json::Array(items) => items.iter_mut().enumerate().for_each(|(index, item)| blank(item, &mask[index])),
        Json::Object(fields) => fields.iter_mut().for_each(|(key, field)| blank(field, &mask[key])),
        _ => {}
    }
}

/// The items or values of a field, if it is there.
fn each<'a>(holder: &'a mut Json, field: &str) -> impl Iterator<Item = &'a mut Json> + use<'a> {
    let all: Vec<_> = match holder.get_mut(field) {
        Some(Json::Array(items)) => items.iter_mut().collect(),
        Some(Json::Object(fields)) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    all.into_iter()
}
