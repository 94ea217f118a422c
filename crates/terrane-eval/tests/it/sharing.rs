//! Sharing a result between evaluations saves the work and changes nothing.

use std::cell::{Cell, RefCell};
use std::path::Path;
use std::time::Duration;

use terrane_base::addr::{BlockAddr, ModulePath, Resource, ResourceMode};
use terrane_base::{Diagnostics, Name, SourceFile, Span};
use terrane_eval::{CallError, FileRead, FunctionContext, PendingFiles, SECRETS, Scope, Shared, evaluate};
use terrane_syntax::{Expr, Step, parse_expression};
use terrane_value::{Marks, Origin, Type, Value};

/// `big` is a large tuple, and `it` whatever a test sets. A provider's function gives its argument, and is counted.
struct Instances<'a> {
    context: FunctionContext<'a>,
    big: Value,
    it: RefCell<Value>,
    calls: Cell<usize>,
    is_written_later: Cell<bool>,
}

impl<'a> Instances<'a> {
    fn new(shared: Option<&'a Shared>, base_dir: &'a Path) -> Self {
        Self {
            context: FunctionContext { shared, base_dir, ..FunctionContext::default() },
            big: Value::tuple((0..100_usize).map(Value::from)),
            it: RefCell::new(Value::from(0_usize)),
            calls: Cell::new(0),
            is_written_later: Cell::new(false),
        }
    }

    fn outcome(&self, expr: &Expr) -> (Value, Diagnostics) {
        let mut errors = Diagnostics::new();
        (evaluate(expr, self, &mut errors), errors)
    }

    /// The value once every site in the expression keeps its results.
    fn settled(&self, expr: &Expr) -> Value {
        (0..4).map(|_| self.outcome(expr).0).collect::<Vec<_>>().remove(3)
    }
}

impl Scope for Instances<'_> {
    fn lookup(&self, root: &Name, _: &Span, _: &[Step]) -> Result<(Value, usize), Diagnostics> {
        Ok((if &**root == "big" { self.big.clone() } else { self.it.borrow().clone() }, 0))
    }

    fn function_context(&self) -> Option<FunctionContext<'_>> {
        Some(FunctionContext { files: Some(self), ..self.context })
    }

    fn call_provider(&self, _: &str, _: &str, mut arguments: Vec<Value>, _: &Span) -> Result<Value, CallError> {
        self.calls.set(self.calls.get() + 1);
        Ok(arguments.remove(0))
    }
}

impl PendingFiles for Instances<'_> {
    fn writer(&self, _: &FileRead<'_>) -> Option<BlockAddr> {
        let resource = Resource::new(ResourceMode::Managed, "local_file", "a");
        self.is_written_later.get().then(|| BlockAddr { module: ModulePath::root(), resource })
    }
}

fn parse(source: &str) -> Expr {
    parse_expression(&SourceFile::new("test.tf", format!("{source}\n"))).expect("the source parses")
}

#[test]
fn values_marks_origins_and_errors_are_those_of_an_evaluation_alone() {
    let unknown = |what: &str| Value::unknown_from(Type::Number, Origin::Deferred { what: what.into() }.into());
    let one = Value::from(1_usize);
    let operands = [
        one.clone(),
        one.clone().with_marks(Marks::SENSITIVE),
        "1".into(),
        "x".into(),
        unknown("a"),
        unknown("b"),
        Value::null(Type::Number),
        Value::object([("a", one.clone())]),
        Value::object([("a", one)]).with_marks(Marks::SENSITIVE),
    ];
    for source in [
        "[for n in big : n + it]",
        "[for n in big : it.a]",
        "try([for n in big : n + it], \"no\")",
        "[for it in big : it][it]",
        "[for n in [it, 2] : [for m in big : m * n]]",
        "[for n in sensitive([it]) : [for m in big : m + n]]",
        "it == 1 ? big : [it]",
        "concat(big, [it])",
        "[for n in big : [n, 0]][*][it]",
        "\"%{for n in big}${it}%{endfor}\"",
        "{ all = big, one = it } == { all = big, one = 1 }",
        "convert([big, [it]], list(list(number)))",
    ] {
        let (expr, shared) = (parse(source), Shared::default());
        let [together, alone] = [Some(&shared), None].map(|shared| Instances::new(shared, Path::new(".")));
        for operand in operands.iter().cycle().take(4 * operands.len()) {
            together.it.replace(operand.clone());
            alone.it.replace(operand.clone());
            let (found, expected) = (together.outcome(&expr), alone.outcome(&expr));
            assert_eq!(found, expected, "{source} with {operand:?}");
            assert_eq!(found.0.origins(), expected.0.origins(), "{source} with {operand:?}");
        }
    }
}

#[test]
fn work_is_done_once_for_each_distinct_operand_and_also_inside_a_loop() {
    let shared = Shared::default();
    let instances = Instances::new(Some(&shared), Path::new("."));
    let expr = parse("[for n in big : provider::a::echo(it.group) + n + it.own]");
    for own in 0..50_usize {
        instances.it.replace(Value::object([("group", (own % 5).into()), ("own", own.into())]));
        assert_eq!(instances.outcome(&expr).0.children()[0], (own % 5 + own).into());
    }
    assert_eq!(instances.calls.get(), 1 + 5);
}

#[test]
fn an_impure_call_is_made_each_time() {
    for source in ["[for n in big : uuid()]", "[big, templatestring(it, { all = big })]"] {
        let (expr, shared) = (parse(source), Shared::default());
        let instances = Instances::new(Some(&shared), Path::new("."));
        instances.it.replace("${uuid()}".into());
        assert_ne!(instances.settled(&expr), instances.outcome(&expr).0, "{source}");
    }
}

#[test]
fn a_file_is_read_again_when_it_changes_and_waited_for_when_it_must_be() {
    let directory = tempfile::tempdir().unwrap();
    let write = |name, text| std::fs::write(directory.path().join(name), text).unwrap();
    write("outer", "${file(\"a\")}");
    for source in ["file(\"a\")", "[for n in big : file(\"a\")][0]", "templatefile(\"outer\", { all = big })"] {
        let (expr, shared) = (parse(source), Shared::default());
        let instances = Instances::new(Some(&shared), directory.path());
        write("a", "old");
        // A file that has only just been written is not shared at all.
        std::thread::sleep(Duration::from_millis(40));
        assert_eq!(instances.settled(&expr), "old".into());
        instances.is_written_later.set(true);
        assert!(instances.outcome(&expr).0.is_unknown(), "{source}");
        instances.is_written_later.set(false);
        assert_eq!(instances.settled(&expr), "old".into());
        for text in ["new", "now"] {
            write("a", text);
            assert_eq!(instances.outcome(&expr).0, text.into(), "{source}");
        }
    }
}

#[test]
fn a_secret_that_is_learnt_later_is_still_followed() {
    let (expr, shared) = (parse("[for n in big : strrev(it)]"), Shared::default());
    let instances = Instances::new(Some(&shared), Path::new("."));
    let secret = Value::from("Zq81-kkPw7-x0Lm");
    instances.it.replace(secret.clone());
    assert!(!SECRETS.is_in(&instances.settled(&expr)));
    SECRETS.learn(&secret);
    assert!(SECRETS.is_in(&instances.outcome(&expr).0));
}
