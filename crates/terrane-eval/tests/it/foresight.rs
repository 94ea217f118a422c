//! No function gives a definite answer that the known value could overturn.
//!
//! Each trial calls a function on known arguments, then again with parts of them made unknown. All that the second
//! result claims, by its known parts, types and refinements, must be true of the first.

use std::collections::BTreeMap;

use fastrand::Rng;
use terrane_eval::functions;
use terrane_value::{Bound, Kind, Origins, Refinements, Type, Value, convert, safe_prefix};

use crate::Fixture;

const TRIALS: usize = 300;

/// Few distinct elements, so that arguments often have some in common.
const ARGUMENTS: &str = r#"null; tostring(null); true; false; 0; 1; 2; -1; 10; 1.5; ""; "a"; "b"; "a,b"; "ab-cd"; "1"; "%s-x";
    "x-%v"; "%%%d"; "(a)(b)?"; "[1]"; "\"a\""; "{\"a\":1}"; "null"; "YQ=="; "$${a}-x"; "1h"; "YYYY"; "dns"; "UTF-8"; "10.0.0.0/8";
    "2020-01-02T03:04:05Z"; []; ["a"]; ["b"]; ["a", "a"]; ["a", "b"]; ["b", "a"]; ["b", "", "a"]; [1, 2]; [1, "a"]; [null, "a"];
    [true, false]; [true, true]; [["a"], ["b"]]; [["a"], ["a"]]; [[], "a"]; [{ a = "a" }, { a = "b" }]; tolist(["a", "b"]);
    tolist(["b", "b"]); tolist([2, 1]); toset(["a"]); toset(["a", "b"]); toset([1, 2]); toset([["a"], ["b"]]); toset([["a"]]);
    toset([{ a = "a" }]); {}; { a = "a" }; { a = 1, b = "b" }; { a = null }; { a = ["a"], b = ["a", "b"] }; tomap({ a = "b" });
    tomap({ a = "a", b = "a" })"#;

/// Operators, and calls that need more than one step. `for` and splats over a set are left out: they go through its
/// unknown elements as the peers do, which is how a certificate's validation records get their keys in one round.
const OTHER_FORMS: &[&str] = &[
    "var.a == var.b",
    "var.a <= var.b",
    "var.a && var.b",
    "var.a || var.b",
    "var.a[var.b]",
    "try(var.a[var.b], var.c)",
    "can(var.a[var.b])",
    "\"a-${var.a}-${var.b}\"",
    "convert(var.a, set(string))",
    "length(toset(var.a))",
    "toset(var.a) == toset(var.b)",
    "length(tolist(toset(var.a)))",
    "one(toset(var.a))",
    "coalesce(toset(var.a)...)",
    "length(range(toset(var.a)...))",
    "reverse(toset(var.a))",
    "[for item in tolist(var.a) : item if item == var.b]",
];

/// These give a new result each time, or read what no argument holds.
const UNCOMPARABLE: &[&str] = &["bcrypt", "plantimestamp", "timestamp", "uuid"];

const NAMES: [&str; 4] = ["a", "b", "c", "d"];

/// An expression over `var.a` and so on, with the types that it wants of them.
struct Form {
    source: String,
    parameters: Vec<Type>,
}

#[test]
fn nothing_that_is_claimed_of_an_unknown_result_turns_out_false() {
    let empty = tempfile::tempdir().unwrap();
    let (mut fixture, mut random) = (Fixture::planning(empty.path()), Rng::with_seed(1));
    let arguments: Vec<Value> = ARGUMENTS.split(';').map(|source| fixture.evaluate(source.trim()).unwrap()).collect();
    let (forms, mut compared, mut faults) = (forms(), 0, BTreeMap::new());
    for Form { source, parameters } in &forms {
        let suiting = |ty| arguments.iter().filter(|argument| convert(argument, ty).is_ok()).collect();
        let pools: Vec<Vec<&Value>> = parameters.iter().map(suiting).collect();
        let mut evaluate = |values: &[Value]| {
            fixture.names.insert("var", Value::object(NAMES.into_iter().zip(values.iter().cloned())));
            fixture.evaluate(source)
        };
        for _ in 0..TRIALS {
            let known: Vec<Value> = pools.iter().map(|pool| pool[random.usize(..pool.len())].clone()).collect();
            let Ok(actual) = evaluate(&known) else { continue };
            for _ in 0..4 {
                let blurred: Vec<Value> = known.iter().map(|value| blur(value, true, &mut random)).collect();
                let foreseen = evaluate(&blurred);
                compared += 1;
                // An error is a definite answer too, and `try` turns it into a value.
                if !foreseen.as_ref().is_ok_and(|foreseen| admits(foreseen, &actual)) {
                    let foreseen = foreseen.map_err(|errors| errors[0].detail.clone());
                    let fault = format!("{source}\n  {known:?} gives {actual:?}\n  {blurred:?} gives {foreseen:?}\n");
                    faults.entry(source).or_insert(fault);
                }
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.into_values().collect::<String>());
    assert!(compared > 50 * forms.len(), "only {compared} calls succeeded");
}

fn forms() -> Vec<Form> {
    let mut forms = Vec::new();
    for source in OTHER_FORMS {
        let used = NAMES.iter().filter(|name| source.contains(&format!("var.{name}")));
        forms.push(Form { source: (*source).to_owned(), parameters: used.map(|_| Type::Dynamic).collect() });
    }
    for function in functions::all().iter().filter(|function| !UNCOMPARABLE.contains(&function.name)) {
        let declared = &function.parameters;
        let fixed = declared.iter().filter(|parameter| !parameter.variadic).count();
        let most = if fixed < declared.len() { (fixed + 2).min(NAMES.len()) } else { fixed };
        for count in fixed.max(1)..=most {
            let names: Vec<_> = NAMES[..count].iter().map(|name| format!("var.{name}")).collect();
            forms.push(Form {
                source: format!("{}({})", function.name, names.join(", ")),
                parameters: (0..count).map(|at| declared[at.min(declared.len() - 1)].ty.clone()).collect(),
            });
        }
    }
    forms
}

/// The value as a plan might know it. The elements of a collection cannot lose their type.
fn blur(value: &Value, may_lose_type: bool, random: &mut Rng) -> Value {
    match random.usize(..10) {
        0 if may_lose_type => Value::dynamic(),
        1 => Value::unknown(value.ty().clone()),
        2 => Value::refined(value.ty().clone(), true_of(value, random), Origins::none()),
        3 | 4 => value.clone(),
        _ => {
            // `tolist([1, UNTYPED])` starts with 1, which a string beside it turns into "1". The peers' plans know the
            // length of such a list, so terrane's do too.
            let is_uniform = value.children().windows(2).all(|pair| pair[0].ty() == pair[1].ty());
            let may_lose_type = may_lose_type && !value.ty().is_collection() && is_uniform;
            let mut children = value.children().to_vec();
            // Two unknown elements of a set may turn out to be one.
            if matches!(value.kind(), Kind::Set(_)) && random.bool() {
                children.extend(children.first().cloned());
            }
            value.with_children(children.iter().map(|child| blur(child, may_lose_type, random)).collect())
        }
    }
}

fn true_of(value: &Value, random: &mut Rng) -> Refinements {
    let (text, length) = (value.as_str().unwrap_or_default(), value.children().len());
    let whole = value.as_i64();
    Refinements {
        not_null: !value.is_null() && random.bool(),
        prefix: safe_prefix(&text[..random.usize(..=text.len())]),
        lower: whole.map(|number| Bound::inclusive(number - random.i64(0..2))),
        upper: whole.map(|number| Bound::inclusive(number + random.i64(0..2))),
        min_length: random.usize(..=length),
        max_length: Some(length + random.usize(..2)),
    }
}

/// Whether `foreseen` can turn into `actual`.
fn admits(foreseen: &Value, actual: &Value) -> bool {
    let (expected, found) = (foreseen.children(), actual.children());
    match foreseen.kind() {
        Kind::Unknown(unknown) if actual.is_null() => !unknown.refinements.not_null,
        Kind::Unknown(_) => foreseen.known_equal(actual) != Some(false),
        _ if foreseen.is_null() || actual.is_null() => foreseen.is_null() == actual.is_null(),
        Kind::Set(_) => {
            expected.iter().all(|item| found.iter().any(|other| admits(item, other)))
                && found.iter().all(|other| expected.iter().any(|item| admits(item, other)))
        }
        Kind::List(_) | Kind::Tuple(_) | Kind::Map(_) | Kind::Object(_) => {
            foreseen.as_entries().map(|entries| entries.keys()) == actual.as_entries().map(|entries| entries.keys())
                && expected.len() == found.len()
                && expected.iter().zip(found).all(|(item, other)| admits(item, other))
        }
        // `coalesce(1, UNTYPED)` is 1 for the peers too, and converts back if a string makes it "1".
        _ => convert(foreseen, actual.ty()).is_ok_and(|converted| converted == *actual),
    }
}
