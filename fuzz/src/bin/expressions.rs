//! Expressions, templates and type constraints, and the small languages that functions read: regular expressions,
//! JSON, YAML, CSV, `format` verbs, dates and networks.
#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::{Corpus, fuzz_target};
use terrane_base::{Code, Diagnostic, Diagnostics, Name, SourceFile, Span};
use terrane_eval::{FunctionContext, Scope, TypeConstraint, evaluate, functions, references};
use terrane_fuzz::Decoder::Text;
use terrane_fuzz::{check_places, dispatch, is_safe_to_evaluate};
use terrane_syntax::{Expr, Step, parse_expression, parse_template};
use terrane_value::{Marks, Origin, Type, Value, msgpack};

const SECRET: &str = "Zq7 kW9";

fuzz_target!(|input: &[u8]| -> Corpus {
    dispatch(
        input,
        &[
            ("expression", Text(|text| run(text, parse_expression(&SourceFile::new("a", text))))),
            ("template", Text(|text| run(text, parse_template(&SourceFile::new("a", text))))),
            ("call", Text(call)),
        ],
    )
});

/// The locals of the conformance cases: an unknown of each type, and a secret.
struct Locals;

impl Scope for Locals {
    fn lookup(&self, root: &Name, span: &Span, _: &[Step]) -> Result<(Value, usize), Diagnostics> {
        static LOCALS: LazyLock<Value> = LazyLock::new(|| {
            let unknown = |ty| Value::unknown_from(ty, Origin::Deferred { what: "a".into() }.into());
            Value::object([
                ("any", unknown(Type::Dynamic)),
                ("str", unknown(Type::String)),
                ("id", unknown(Type::String).refine_not_null()),
                ("num", unknown(Type::Number)),
                ("bool", unknown(Type::Bool)),
                ("list", unknown(Type::list(Type::String))),
                ("set", unknown(Type::set(Type::String))),
                ("map", unknown(Type::map(Type::String))),
                ("secret", Value::string(SECRET).with_marks(Marks::SENSITIVE)),
            ])
        });
        match &**root {
            "local" => Ok((LOCALS.clone(), 0)),
            _ => Err(Diagnostic::error(Code::Undeclared, "No such name").at(span).into()),
        }
    }

    fn function_context(&self) -> Option<FunctionContext<'_>> {
        Some(FunctionContext { impure_unknown: true, ..FunctionContext::default() })
    }
}

fn run(text: &str, parsed: Result<Expr, Diagnostic>) {
    let mut found = Diagnostics::new();
    if let Some(expr) = found.keep(parsed).filter(|_| is_safe_to_evaluate(text)) {
        references(&expr);
        _ = TypeConstraint::read(&expr);
        let value = evaluate(&expr, &Locals, &mut found);
        let shown =
            format!("{value} {:?}", found.iter().map(|it| (&it.detail, &it.values, &it.help)).collect::<Vec<_>>());
        let may_show = text.contains("nonsensitive") || text.contains(SECRET);
        assert!(may_show || !shown.contains(SECRET), "the secret shows in {shown}");
        let plain = value.unmarked_deep();
        if let Ok(bytes) = msgpack::encode(&plain, plain.ty()) {
            msgpack::decode(&bytes, plain.ty()).expect("its own encoding");
        }
    }
    check_places(found.iter());
}

/// A function's name and its strings, between form feeds, so that a mutation need not get past HCL's quoting.
fn call(text: &str) {
    let mut words = text.split('\u{c}');
    if let Some(name) = words.next().filter(|name| functions::lookup(name).is_some()) {
        let source = format!("{name}({})", words.map(terrane_base::quote).collect::<Vec<_>>().join(", "));
        run(&source, parse_expression(&SourceFile::new("a", &*source)));
    }
}
