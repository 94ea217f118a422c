//! The ids that no identity schema gives, from `import-ids.hcl`, whose head describes its form.

use std::cell::{Cell, RefCell};
use std::sync::{Arc, LazyLock, OnceLock};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use terrane_base::{Code, Diagnostic, Diagnostics, Name, SourceFile, Span};
use terrane_eval::{CallError, FunctionContext, Scope, evaluate, references};
use terrane_state::ProviderInstance;
use terrane_syntax::{Expr, Step, parse_native};
use terrane_value::{Type, Value};

/// How far a search goes for one instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effort {
    Skip,
    /// By what no two objects can share.
    Unique,
    /// Also by what they seldom share, such as a `Name` tag.
    Likely,
}

/// Each block's arguments, by the block's type.
static TABLES: LazyLock<FxHashMap<Name, FxHashMap<Name, Expr>>> = LazyLock::new(|| tables(&mut Diagnostics::new()));

fn tables(diagnostics: &mut Diagnostics) -> FxHashMap<Name, FxHashMap<Name, Expr>> {
    let body = parse_native(&SourceFile::new("import-ids.hcl", include_str!("import-ids.hcl")), diagnostics);
    let mut tables = FxHashMap::default();
    for block in body.as_native().into_iter().flat_map(|content| &content.blocks) {
        let arguments = block.body.just_attributes(diagnostics).into_iter().map(|it| (it.name, it.value));
        tables.insert(block.kind.clone(), arguments.collect());
    }
    tables
}

fn entry(table: &str, name: &str) -> Option<&'static Expr> {
    TABLES.get(table)?.get(name)
}

/// The type itself, or the one that it is a synonym of.
pub fn main_type(type_name: &str) -> &str {
    entry("synonyms", type_name).and_then(Expr::as_keyword).unwrap_or(type_name)
}

pub fn is_local_argument(name: &str) -> bool {
    let names = entry("arguments", "local").and_then(Expr::as_list).unwrap_or_default();
    names.iter().any(|it| it.as_keyword() == Some(name))
}

/// A type's pattern, and the least effort that may use it.
pub fn pattern(type_name: &str) -> Option<(&'static Expr, Effort)> {
    let of = |type_name| {
        let unique = entry("unique", type_name).map(|expr| (expr, Effort::Unique));
        unique.or_else(|| Some((entry("likely", type_name)?, Effort::Likely)))
    };
    of(type_name).or_else(|| of(main_type(type_name)))
}

/// The id of an object that is at hand, if its pattern needs no data source.
pub fn id_of(type_name: &str, object: &Value) -> Option<Name> {
    without_provider(pattern(type_name)?.0, object)
}

fn without_provider(pattern: &Expr, object: &Value) -> Option<Name> {
    let refuse = |_: &str, _: &Value| Err(Diagnostic::error(Code::NoProvider, "No provider"));
    Evaluation::new(&|name| object.get(name).cloned(), &refuse).of(pattern).ok()?.as_name().cloned()
}

/// Whether a create of this type takes the place of an object of the same name, with no error.
pub fn overwrites(type_name: &str) -> bool {
    entry("overwritten", main_type(type_name)).is_some()
}

/// The outer nothing if the tables know no unique name for the type; the inner if this object's is not set or known.
pub fn unique_name(type_name: &str, object: &Value) -> Option<Option<String>> {
    let own = |name| entry("overwritten", name).or_else(|| entry("unique", name)).map(|pattern| (name, pattern));
    let (owner, pattern) = own(type_name).or_else(|| own(main_type(type_name)))?;
    if let Some(id) = without_provider(pattern, object) {
        return Some(Some(id.to_string()));
    }
    // Under one provider, the same arguments lead to the same object, whatever data sources lie on the way.
    let mut arguments = Vec::new();
    add_arguments(pattern, &mut arguments);
    Some(super::spell(object, &arguments).map(|text| format!("{owner}:{text}")))
}

fn add_arguments(expr: &Expr, arguments: &mut Vec<Name>) {
    for reference in references(expr).traversals {
        let local = local_name(&reference.root, &reference.steps);
        match local.and_then(|name| entry("locals", name)) {
            Some(expr) => add_arguments(expr, arguments),
            None => arguments.push(reference.root.clone()),
        }
    }
}

/// Data sources that have been read, so that the rules of one group do not each ask for all the others.
#[derive(Default)]
pub struct Reads(Mutex<FxHashMap<(String, Value), Slot>>);

type Slot = Arc<OnceLock<Read>>;
type Read = Result<Value, Diagnostic>;

impl Reads {
    pub fn once(
        &self,
        provider: &ProviderInstance,
        type_name: &str,
        config: &Value,
        read: impl FnOnce() -> Read,
    ) -> Read {
        let slot = self.0.lock().entry((format!("{provider}.{type_name}"), config.clone())).or_default().clone();
        slot.get_or_init(read).clone()
    }
}

/// One evaluation of a pattern, and what it drew on.
pub struct Evaluation<'a> {
    argument: &'a dyn Fn(&str) -> Option<Value>,
    read: &'a dyn Fn(&str, &Value) -> Read,
    /// In the order of their first use.
    pub used: RefCell<Vec<Name>>,
    /// Whether a data source was given all that it needs.
    pub has_asked: Cell<bool>,
}

impl<'a> Evaluation<'a> {
    pub fn new(argument: &'a dyn Fn(&str) -> Option<Value>, read: &'a dyn Fn(&str, &Value) -> Read) -> Self {
        Self { argument, read, used: RefCell::default(), has_asked: Cell::new(false) }
    }

    pub fn of(&self, expr: &Expr) -> Result<Value, Diagnostics> {
        let mut diagnostics = Diagnostics::new();
        let value = evaluate(expr, self, &mut diagnostics);
        if diagnostics.has_errors() { Err(diagnostics) } else { Ok(value) }
    }
}

impl Scope for Evaluation<'_> {
    fn lookup(&self, root: &Name, _: &Span, steps: &[Step]) -> Result<(Value, usize), Diagnostics> {
        let local = local_name(root, steps);
        if let Some(expr) = local.and_then(|name| entry("locals", name)) {
            return Ok((self.of(expr)?, 1));
        }
        if !self.used.borrow().contains(root) {
            self.used.borrow_mut().push(root.clone());
        }
        // Another version of the provider may lack the argument.
        Ok(((self.argument)(root).unwrap_or_else(|| Value::null(Type::Dynamic)), 0))
    }

    fn function_context(&self) -> Option<FunctionContext<'_>> {
        Some(FunctionContext::default())
    }

    fn call_provider(&self, _: &str, type_name: &str, arguments: Vec<Value>, _: &Span) -> Result<Value, CallError> {
        let [config] = &arguments[..] else { return Err(CallError::Count { min: 1, max: Some(1) }) };
        if config.has_unknown() || config.has_marks() {
            return Ok(Value::dynamic().with_marks(config.deep_marks()));
        }
        // A data source takes a null for "any", and would find a stranger's object.
        let mut has_null = false;
        config.walk(|_, part| {
            has_null |= part.is_null();
            true
        });
        if has_null {
            return Err(CallError::Failed("an argument is not set".into()));
        }
        self.has_asked.set(true);
        (self.read)(type_name, config).map_err(|error| CallError::Diagnostics(error.into()))
    }
}

fn local_name<'s>(root: &str, steps: &'s [Step]) -> Option<&'s Name> {
    if root == "local" { steps.first()?.attribute() } else { None }
}
