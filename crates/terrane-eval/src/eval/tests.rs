//! What the recorded expressions cannot show: origins, wording, secrecy, limits and the cost of discarded errors.

use std::cell::Cell;

use terrane_base::{Diagnostics, Name, SourceFile, Span};
use terrane_syntax::{Expr, MAX_NESTING, Step, parse_expression, parse_json_expression};
use terrane_value::{Marks, Origin, Type, Value};

use super::{Evaluator, LIMITS, Limits, evaluate, evaluate_constant};
use crate::{FunctionContext, Scope, references};

#[derive(Default)]
struct Names {
    lookups: Cell<usize>,
}

impl Scope for Names {
    fn lookup(&self, root: &Name, _: &Span, _: &[Step]) -> Result<(Value, usize), Diagnostics> {
        self.lookups.set(self.lookups.get() + 1);
        let unknown = |ty| Value::unknown_from(ty, Origin::Deferred { what: root.clone() }.into());
        let secret = Value::object([("hunter2", Value::object([("hunter2", Value::string("hunter2"))]))]);
        let value = match &**root {
            "text" | "other" => unknown(Type::String),
            "flag" => unknown(Type::Bool),
            "items" => unknown(Type::list(Type::object([("id", Type::String)]))),
            "secret" => secret.with_marks(Marks::SENSITIVE),
            "word" => Value::string("hunter2").with_marks(Marks::EPHEMERAL),
            "tags" => Value::map(Type::Number, [("region", Value::number(1))]),
            "ten" => Value::tuple((0..10).map(Value::number)),
            _ => Value::tuple([]),
        };
        Ok((value, 0))
    }

    fn function_context(&self) -> Option<FunctionContext<'_>> {
        Some(FunctionContext::default())
    }
}

fn parse(text: &str) -> Expr {
    parse_expression(&SourceFile::new("a.tf", text)).unwrap()
}

fn value(text: &str) -> Value {
    let mut errors = Diagnostics::new();
    let value = evaluate(&parse(text), &Names::default(), &mut errors);
    assert!(errors.is_empty(), "{text}: {errors}");
    value
}

/// All the words of the one error.
fn error(text: &str) -> String {
    let mut errors = Diagnostics::new();
    evaluate(&parse(text), &Names::default(), &mut errors);
    let [error] = &errors[..] else { panic!("{text}: {errors}") };
    error.values.iter().fold(error.to_string(), |all, (name, statement)| format!("{all}\n{name} {statement}"))
}

#[test]
fn operators_bind_and_short_circuit_as_in_the_peers() {
    for (text, expected) in [
        ("1 + 2 * 3 - 8 / 2 / 2 == 5 && !false", "true"),
        ("-ten[2] % 3", "-2"),
        ("true || none[0]", "true"),
        ("none[0] || true", "true"),
        ("none[0] == 1 && false", "false"),
        ("convert({}, object({ a = optional(string, 1) }))", "{ a = \"1\" }"),
        ("[for v in [items] : 1 if v]", "(known after apply)"),
        ("true ? \"\" : \"a${secret}\"", "(sensitive value)"),
        ("items[0][\"absent\"]", "(known after apply)"),
        ("null && true", "false"),
        ("flag && none[0]", "(known after apply)"),
        ("true ? 1 : \"${none[0]}!\"", "\"1\""),
        ("[[{ a = [1] }, { a = [2] }].*.a[0], [{ a = [1] }, { a = [2] }][*].a[0]]", "[[1], [1, 2]]"),
    ] {
        assert_eq!(value(text).to_string(), expected, "{text}");
    }
}

#[test]
fn an_unknown_waits_only_for_what_made_it_unknown() {
    for (text, expected) in [
        ("\"${text}-${other}\"", "other text"),
        ("{ for v in [other] : text => v }", "text"),
        ("[for v in [1] : other if flag]", "flag"),
        ("{ (text) = other }", "text"),
        ("flag ? { a = text } : {}", "flag"),
        ("true ? text : other", "text"),
        ("{ a = other }[text]", "text"),
        ("items[*].id", "items"),
        ("try(items[0].id, other)", "items"),
        ("[text, other][0] == \"a\" && true", "text"),
    ] {
        assert_eq!(
            value(text).origins().iter().map(ToString::to_string).collect::<Vec<_>>().join(" "),
            expected,
            "{text}"
        );
    }
}

#[test]
fn errors_give_the_values_involved_and_a_next_step() {
    for (text, expected) in [
        ("none[0].id", "`one(none)`"),
        ("ten[10]", "ten is a tuple with 10 elements"),
        ("ten[-1]", "ten[length(ten) - 1]"),
        ("tags.regoin", "Did you mean `region`?"),
        ("tags[\"zone\"]", "It has: \"region\"."),
        ("items.id", "`items[*].id`"),
        ("[for n in ten : tags[n]]", "n is 0"),
        ("{ for n in ten : n % 2 => n }", "Two elements give the key \"0\"."),
        ("\"a${tags}\"", "tags is a map of number with 1 element"),
        ("1 + \"a\"", "use a template"),
        ("true ? { a = { b = 1 } } : { a = { b = [] } }", "in the attribute \"a\", in the attribute \"b\""),
        ("try(none[0], tags.x)", "- Missing map element"),
        ("tyr(1)", "Did you mean `try`?"),
        ("{ tags.region = 1 }", "`(tags.region)`"),
    ] {
        assert!(error(text).contains(expected), "{text}: {}", error(text));
    }
}

#[test]
fn no_error_shows_a_marked_value_or_its_keys() {
    for text in [
        "secret.hunter",
        "tags[word]",
        "word + 1",
        "[for k, v in secret : tags[k]]",
        "[for k, v in secret : v.hunter]",
        "[for k, v in secret : k + 1]",
        "[for k, v in secret : true ? v : { a = [] }]",
        "secret[*].hunter",
        "{ for v in [word, word] : v => 1 }",
        "true ? secret : { a = [] }",
        "try(tags[word])",
    ] {
        assert!(!error(text).contains("hunter2"), "{text}: {}", error(text));
    }
}

/// Wording an error looks its references up again, so one lookup each shows that none was worded.
#[test]
fn a_discarded_error_is_never_worded() {
    for text in ["try(tags + 1, 0)", "can(\"a${tags}\")", "true ? 0 : tags + 1", "false && tags + 1 > 0"] {
        let names = Names::default();
        evaluate(&parse(text), &names, &mut Diagnostics::new());
        assert_eq!(names.lookups.get(), 1, "{text}");
    }
}

#[test]
fn long_chains_and_the_deepest_nesting_fit_a_small_stack() {
    assert_eq!(value(&format!("0{}", " + 2 * 1".repeat(50_000))).as_i64(), Some(100_000));
    assert_eq!(value(&format!("try(text{}, 1)", ".a[0]".repeat(20_000))).as_i64(), Some(1));
    for (open, close) in [("try([", "])[0]"), ("[for x in [1] : ", "][0]"), ("false ? 0 : ", ""), ("{ a = ", "}.a")] {
        let depth = (MAX_NESTING - 2) / if open == "try([" { 2 } else { 1 };
        assert_eq!(value(&format!("{}1{}", open.repeat(depth), close.repeat(depth))).as_i64(), Some(1), "{open}");
    }
}

#[test]
fn what_is_held_is_limited_even_inside_try() {
    let refused = |text: &str| {
        let names = Names::default();
        let mut evaluator =
            Evaluator { limits: Limits { elements: 500, text_bytes: 500, ..LIMITS }, ..Evaluator::new(&names) };
        evaluator.value(&parse(text));
        evaluator.past_limit.is_some()
    };
    assert!(refused("try([for a in ten : [for b in ten : [for c in ten : c]]], 0)"));
    assert!(refused("\"%{for a in ten}%{for b in ten}123456%{endfor}%{endfor}\""));
    assert!(!refused("[for a in ten : [for b in ten : [for c in ten : c][0]]]"));
}

#[test]
fn references_are_the_free_names() {
    let found =
        references(&parse("[for k, v in k.all : convert([v, w[k].x[y]], list(string)) if provider::p::g(\"${z}\")]"));
    assert_eq!(
        found.traversals.iter().map(|used| used.to_string()).collect::<Vec<_>>(),
        ["k.all", "w[k].x[y]", "y", "z"]
    );
    assert_eq!(found.provider_calls.iter().map(|call| call.span.text()).collect::<Vec<_>>(), ["provider::p::g"]);
}

#[test]
fn constants_take_json_literally_and_refuse_names_and_calls() {
    let json = parse_json_expression(&SourceFile::new("", r#"{"${1}": "${1 + 1}"}"#)).unwrap();
    let mut errors = Diagnostics::new();
    assert_eq!(evaluate(&json, &Names::default(), &mut errors).to_string(), "{ \"1\" = 2 }");
    assert_eq!(evaluate_constant(&json, &mut errors).get("${1}").and_then(Value::as_str), Some("${1 + 1}"));
    evaluate_constant(&parse("[a, try(1)]"), &mut errors);
    let summaries: Vec<_> = errors.iter().map(|error| &error.summary).collect();
    assert_eq!(summaries, ["Variables not allowed", "Function calls not allowed"]);
}
