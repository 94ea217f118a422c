//! Values for the root module's variables. From weakest to strongest they come from `TF_VAR_name`,
//! `terraform.tfvars`, `terraform.tfvars.json`, `*.auto.tfvars` and `*.auto.tfvars.json` by name, then `-var` and
//! `-var-file` in the order given. Nothing is read until a value is needed.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use terrane_base::{Diagnostic, Diagnostics, Name};
use terrane_config::{Module, Variable, join_path, read_variables_file};
use terrane_engine::{Input, Inputs, Plan};
use terrane_value::{Value, normalize};

use crate::cli::Context;

pub struct Variables<'a> {
    cx: &'a Context,
    root: Arc<Module>,
    gathered: OnceCell<Gathered>,
    answers: RefCell<Inputs>,
    /// What a saved plan was made with.
    planned: BTreeMap<Name, Value>,
}

#[derive(Default)]
struct Gathered {
    /// The strongest setting of each declared variable.
    settings: BTreeMap<Name, Setting>,
    diagnostics: Diagnostics,
}

struct Setting {
    given: Given,
    /// It was asked for by a flag, not found in the environment or the directory.
    explicit: bool,
}

enum Given {
    /// Its meaning depends on the variable's type.
    Text(String),
    Parsed(Input),
}

impl<'a> Variables<'a> {
    pub fn new(cx: &'a Context, root: &Arc<Module>) -> Self {
        Self {
            cx,
            root: root.clone(),
            gathered: OnceCell::new(),
            answers: RefCell::default(),
            planned: BTreeMap::new(),
        }
    }

    /// The variables of a saved plan's root module. Answers that were given to open the plan are kept.
    pub fn after(earlier: Self, root: &Arc<Module>, plan: &Plan) -> Self {
        Self { answers: earlier.answers, planned: plan.variables.clone(), ..Self::new(earlier.cx, root) }
    }

    /// The value of one variable for early evaluation, asked for if it is required and not set.
    pub fn early(&self, variable: &Variable) -> Result<Option<Value>, Diagnostics> {
        if let Some(value) = self.planned.get(&variable.name) {
            return Ok(Some(value.clone()));
        }
        let diagnostics = &self.gathered().diagnostics;
        if diagnostics.has_errors() {
            return Err(diagnostics.clone());
        }
        Ok(self.input(variable, variable.default.is_none())?.map(|input| input.value))
    }

    /// Every value that is set. With `ask`, the user is asked for the required ones that are not.
    pub fn inputs(&self, ask: bool, diagnostics: &mut Diagnostics) -> Inputs {
        diagnostics.extend(self.gathered().diagnostics.clone());
        let input = |variable: &Variable| {
            let ask = ask && variable.default.is_none() && !diagnostics.has_errors();
            Some((variable.name.clone(), diagnostics.keep(self.input(variable, ask))??))
        };
        self.root.variables.values().filter_map(input).collect()
    }

    /// The ephemeral values for applying a saved plan. A flag may repeat any other value, but not change it.
    pub fn for_saved_plan(&self, plan: &Plan, diagnostics: &mut Diagnostics) -> Inputs {
        diagnostics.extend(self.gathered().diagnostics.iter().filter(|found| found.is_error()).cloned());
        let mut inputs = Inputs::new();
        for (name, variable) in &self.root.variables {
            let needed = plan.ephemeral_variables.contains(name);
            if !variable.ephemeral && !self.gathered().settings.get(name).is_some_and(|setting| setting.explicit) {
                continue;
            }
            match diagnostics.keep(self.input(variable, needed)) {
                Some(Some(input)) if variable.ephemeral => _ = inputs.insert(name.clone(), input),
                Some(Some(input)) => {
                    let convert = |value| variable.constraint.convert(value).ok();
                    if convert(&input.value) != plan.variables.get(name).and_then(convert) {
                        diagnostics.push(changed_since_plan(name).or_at(input.span.as_ref()));
                    }
                }
                Some(None) if needed => diagnostics.push(ephemeral_needed(variable)),
                _ => {}
            }
        }
        inputs
    }

    fn input(&self, variable: &Variable, ask: bool) -> Result<Option<Input>, Diagnostics> {
        let parse = |text: &str| variable.parse_text(text).map(|value| Input { value, span: None });
        match self.gathered().settings.get(&variable.name).map(|setting| &setting.given) {
            Some(Given::Parsed(input)) => return Ok(Some(input.clone())),
            Some(Given::Text(text)) => return parse(text).map(Some),
            None => {}
        }
        let mut answers = self.answers.borrow_mut();
        if ask && !answers.contains_key(&variable.name) {
            let (question, about) = (format!("var.{}", variable.name), variable.description.as_deref().unwrap_or(""));
            let ui = self.cx.ui;
            let secret = variable.sensitive || variable.ephemeral;
            // With no answer, the caller reports the variable as missing, with its line.
            match if secret { ui.ask_secret(&question, about) } else { ui.ask(&question, about) } {
                Ok(text) => _ = answers.insert(variable.name.clone(), parse(&text)?),
                Err(error) if crate::signals::interrupted() => return Err(error.into()),
                Err(_) => {}
            }
        }
        Ok(answers.get(&variable.name).cloned())
    }

    fn gathered(&self) -> &Gathered {
        self.gathered.get_or_init(|| Gathered::all(self.cx, Some(&self.root)))
    }
}

/// The values for test files, which may use names that the root module does not declare.
pub struct TestVariables {
    everywhere: Gathered,
    /// The test directory's own automatic files. For the tests in it they beat even flags, as in the peers.
    in_directory: Gathered,
    directory: String,
}

impl TestVariables {
    pub fn read(cx: &Context) -> Result<Self, Diagnostics> {
        let (directory, mut in_directory) = (super::suite::test_directory(cx), Gathered::default());
        for file in automatic_files(&directory).iter().filter(|_| directory != ".") {
            in_directory.file(None, file, false);
        }
        let everywhere = Gathered::all(cx, None);
        let errors: Diagnostics = everywhere.diagnostics.iter().chain(&*in_directory.diagnostics).cloned().collect();
        if errors.has_errors() { Err(errors) } else { Ok(Self { everywhere, in_directory, directory }) }
    }

    /// With no declaration, text is a string.
    pub fn get(&self, file: &str, name: &str, declared: Option<&Variable>) -> Result<Option<Input>, Diagnostics> {
        let nearest = self.in_directory.settings.get(name).filter(|_| join_path(file, "..") == self.directory);
        let input = nearest.or(self.everywhere.settings.get(name)).map(|setting| match &setting.given {
            Given::Parsed(input) => Ok(input.clone()),
            Given::Text(text) => {
                let value =
                    declared.map_or_else(|| Ok(Value::string(&**text)), |variable| variable.parse_text(text))?;
                Ok(Input { value, span: None })
            }
        });
        input.transpose()
    }
}

/// With no root module to declare the names, any name is taken.
impl Gathered {
    fn all(cx: &Context, root: Option<&Module>) -> Self {
        let mut gathered = Self::default();
        gathered.environment(root);
        for file in automatic_files(".") {
            gathered.file(root, &file, false);
        }
        for (flag, value) in cx.args.all() {
            match flag {
                "var" => gathered.flag(root, value),
                "var-file" => gathered.file(root, value, true),
                _ => {}
            }
        }
        gathered
    }

    fn environment(&mut self, root: Option<&Module>) {
        let names = std::env::vars_os().filter_map(|(key, _)| Some(Name::from(key.to_str()?.strip_prefix("TF_VAR_")?)));
        for name in names.filter(|name| lacking(root, name).is_none()) {
            match std::env::var(format!("TF_VAR_{name}")) {
                Ok(text) => {
                    _ = self.settings.insert(name.clone(), Setting { given: Given::Text(text), explicit: false })
                }
                Err(std::env::VarError::NotPresent) => {}
                Err(std::env::VarError::NotUnicode(_)) => self.diagnostics.push(
                    Diagnostic::error("variable-encoding", "Invalid value for input variable")
                        .detail(format!("TF_VAR_{name} is not valid UTF-8.")),
                ),
            }
        }
    }

    fn file(&mut self, root: Option<&Module>, path: &str, explicit: bool) {
        for assignment in self.diagnostics.keep(read_variables_file(Path::new(path))).unwrap_or_default() {
            let name = assignment.name;
            if let Some(root) = lacking(root, &name) {
                self.diagnostics.push(
                    Diagnostic::warning("undeclared-variable", "Value for undeclared variable")
                        .at(&assignment.span)
                        .detail(format!("{path} sets {name:?}, which the root module does not declare. It is ignored."))
                        .suggest(&name, root.variables.keys()),
                );
            } else {
                let given = Given::Parsed(Input { value: assignment.value, span: Some(assignment.span) });
                self.settings.insert(name, Setting { given, explicit });
            }
        }
    }

    fn flag(&mut self, root: Option<&Module>, assignment: &str) {
        let Some((name, text)) = assignment.split_once('=') else {
            // The text is not repeated: it may be a secret that lost its name.
            return self.diagnostics.push(
                Diagnostic::error("invalid-var-flag", "Invalid -var option")
                    .detail("It needs a name, an equals sign and a value, as in -var region=eu-west-1."),
            );
        };
        if let Some(root) = lacking(root, &normalize(name)) {
            self.diagnostics.push(
                Diagnostic::error("undeclared-variable", "Value for undeclared variable")
                    .detail(format!("-var sets {name:?}, which the root module does not declare."))
                    .suggest(name, root.variables.keys()),
            );
        } else {
            self.settings.insert(normalize(name), Setting { given: Given::Text(text.into()), explicit: true });
        }
    }
}

/// The root module, if it does not declare the name.
fn lacking<'m>(root: Option<&'m Module>, name: &str) -> Option<&'m Module> {
    root.filter(|root| !root.variables.contains_key(name))
}

fn automatic_files(dir: &str) -> Vec<String> {
    let entries = std::fs::read_dir(dir).into_iter().flatten().flatten();
    let mut automatic: Vec<_> = (entries.filter_map(|entry| entry.file_name().into_string().ok()))
        .filter(|name| name.ends_with(".auto.tfvars") || name.ends_with(".auto.tfvars.json"))
        .collect();
    automatic.sort();
    let fixed = ["terraform.tfvars", "terraform.tfvars.json"].map(String::from);
    // Editors leave `.#` locks and macOS `._` twins. Any other broken link is an error, since defaults would take over.
    let is_meant = |name: &String| !name.starts_with("._") && !name.starts_with(".#");
    let is_there = |name: &String| Path::new(name).symlink_metadata().is_ok() && !Path::new(name).is_dir();
    fixed.into_iter().chain(automatic).filter(is_meant).map(|name| join_path(dir, &name)).filter(is_there).collect()
}

fn changed_since_plan(name: &str) -> Diagnostic {
    Diagnostic::error("variable-changed", "Can't change variable when applying a saved plan")
        .detail(format!("The plan was made with another value for {name:?}, and only what was planned can be applied."))
        .help("Leave the value out, or make a new plan with it.")
}

fn ephemeral_needed(variable: &Variable) -> Diagnostic {
    let name = &variable.name;
    Diagnostic::error("ephemeral-variable-missing", "No value for required variable")
        .at(&variable.span)
        .detail(format!("{name:?} was set for the plan, but is ephemeral, so the plan does not hold its value."))
        .help(format!("Set it again, with -var, -var-file or TF_VAR_{name}."))
}
