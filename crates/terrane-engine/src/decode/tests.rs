use terrane_base::{Diagnostics, Name, SourceFile};
use terrane_eval::{Bindings, ConstantScope};
use terrane_provider::{Attribute, Block, Nested, Nesting};
use terrane_syntax::{Body, parse_file};
use terrane_value::{Marks, Origin, Path, Type, Value};

use super::{body_references, decode_body, span_of};

fn schema() -> Block {
    let leaf = || Block::new([("n", Attribute::optional(Type::Number))], []);
    let parent =
        Block::new([("n", Attribute::optional(Type::Number))], [("inner", Nested::new(Nesting::List, leaf()))]);
    let any = Block::new([("n", Attribute::optional(Type::Dynamic))], []);
    Block::new(
        [
            ("name", Attribute::required(Type::String)),
            ("legacy", Attribute::optional(Type::set(Type::object([("a", Type::Number), ("b", Type::String)])))),
            ("typed", Attribute { optional: true, ..Attribute::nesting(Nesting::List, leaf()) }),
        ],
        [
            ("single", Nested::new(Nesting::Single, leaf())),
            ("group", Nested::new(Nesting::Group, leaf())),
            ("list", Nested::new(Nesting::List, parent)),
            ("set", Nested { max_items: 2, ..Nested::new(Nesting::Set, leaf()) }),
            ("map", Nested::new(Nesting::Map, leaf())),
            ("loose", Nested::new(Nesting::List, any)),
        ],
    )
}

fn body(text: &str) -> Body {
    let mut errors = Diagnostics::new();
    let body =
        parse_file(&SourceFile::new(if text.starts_with('{') { "a.tf.json" } else { "a.tf" }, text), &mut errors);
    assert_eq!(errors, Diagnostics::new());
    body
}

fn decode(text: &str) -> (Value, Vec<String>) {
    let later = Value::unknown_from(Type::list(Type::Number), Origin::Deferred { what: "later".into() }.into());
    let secret = Value::tuple([Value::number(7)]).with_marks(Marks::SENSITIVE);
    let names: [(Name, Value); 2] = [("later".into(), later), ("secret".into(), secret)];
    let mut errors = Diagnostics::new();
    let value = decode_body(&body(text), &schema(), &Bindings { outer: &ConstantScope, names: &names }, &mut errors);
    (value, errors.iter().map(|error| error.summary.clone()).collect())
}

/// A dynamic block with the given arguments and content.
fn dynamic(kind: &str, arguments: &str, content: &str) -> String {
    format!("dynamic \"{kind}\" {{\n{arguments}\ncontent {{\n{content}\n}}\n}}\n")
}

fn member(name: &str, text: &str) -> Value {
    let (value, errors) = decode(&format!("name = 1\n{text}"));
    assert_eq!(errors, [""; 0], "{text}");
    value.get(name).unwrap().clone()
}

#[test]
fn each_nesting_has_its_own_form_and_its_own_absence() {
    for (name, text, absent, present) in [
        ("single", "single { n = 1 }", "null", "{ n = 1 }"),
        ("group", "group { n = 1 }", "{ n = null }", "{ n = 1 }"),
        ("list", "list { n = \"1\" }", "[]", "[{ inner = [], n = 1 }]"),
        ("set", "set { n = 1 }\nset { n = 1 }", "[]", "[{ n = 1 }]"),
        ("map", "map \"k\" {}", "{}", "{ k = { n = null } }"),
        ("loose", "loose { n = 1 }\nloose { n = \"a\" }", "[]", "[{ n = 1 }, { n = \"a\" }]"),
        ("legacy", "legacy { a = 1 }", "null", "[{ a = 1, b = null }]"),
        ("legacy", "legacy = []", "null", "[]"),
        ("typed", "typed = [{}]", "null", "[{ n = null }]"),
    ] {
        assert_eq!([member(name, "").to_string(), member(name, text).to_string()], [absent, present], "{text}");
    }
}

#[test]
fn dynamic_blocks_nest_and_keep_their_place_among_written_ones() {
    let inner = dynamic("inner", "for_each = list.value\niterator = i", "n = list.key + i.value");
    let text = format!("list {{ n = 0 }}\n{}list {{ n = 9 }}", dynamic("list", "for_each = [[], [4]]", &inner));
    assert_eq!(
        member("list", &text).to_string(),
        "[{ inner = [], n = 0 }, { inner = [], n = null }, { inner = [{ n = 5 }], n = null }, { inner = [], n = 9 }]"
    );
    let labelled = dynamic("map", "for_each = { a = 1 }\nlabels = [map.key]", "n = map.value");
    assert_eq!(member("map", &labelled).to_string(), "{ a = { n = 1 } }");
    assert_eq!(member("legacy", &dynamic("legacy", "for_each = []", "")).to_string(), "null");
}

#[test]
fn an_unknown_collection_leaves_the_blocks_unknown_and_says_why() {
    let set = member("set", &format!("set {{}}\nset {{}}\n{}", dynamic("set", "for_each = later", "n = 1")));
    assert!(set.is_unknown());
    assert_eq!(set.origins().iter().map(ToString::to_string).collect::<Vec<_>>(), ["later"]);
    let legacy = member("legacy", &dynamic("legacy", "for_each = later", "a = 1"));
    assert_eq!(legacy.to_string(), "[{ a = (known after apply), b = null }]");
    let single = member("single", &dynamic("single", "for_each = later", "n = 1"));
    assert_eq!(single.to_string(), "{ n = (known after apply) }");
}

#[test]
fn a_sensitive_collection_marks_every_argument_that_it_makes() {
    let list = member("list", &dynamic("list", "for_each = secret", "n = 1"));
    assert_eq!(list.to_string(), "[{ inner = [], n = (sensitive value) }]");
}

#[test]
fn json_decodes_as_native_syntax_does() {
    let json = r#"{"name": "a", "map": {"k": {"n": 1}}, "legacy": [{"a": 1, "b": null}],
        "dynamic": {"set": {"for_each": [1], "iterator": "i", "content": {"n": "${i.value}"}}}}"#;
    assert_eq!(decode(json), decode("name = \"a\"\nmap k { n = 1 }\nlegacy { a = 1 }\nset { n = 1 }"));
}

#[test]
fn each_fault_is_reported_once() {
    assert_eq!(decode("").1, ["Missing required argument"]);
    for (text, summary) in [
        ("nmae = 1".to_owned(), "Unsupported argument"),
        ("single = {}".to_owned(), "Unsupported argument"),
        ("legacy = []\nlegacy {}".to_owned(), "Unsupported argument"),
        ("typed {}".to_owned(), "Unsupported block type"),
        ("single { n = [] }".to_owned(), "Incorrect attribute value type"),
        ("single {}\nsingle {}".to_owned(), "Duplicate single block"),
        ("map a {}\nmap a {}".to_owned(), "Duplicate map block"),
        (dynamic("set", "for_each = [1, 2, 3]", ""), "Too many set blocks"),
        (dynamic("set", "for_each = [1, 2, 3]", "n = true"), "Incorrect attribute value type"),
        (dynamic("set", "for_each = null", ""), "Invalid dynamic for_each value"),
        (dynamic("set", "for_each = later", "m = 1"), "Unsupported argument"),
        (dynamic("map", "for_each = secret\nlabels = [map.value]", ""), "Invalid dynamic block label"),
        (dynamic("name", "for_each = []", ""), "Unsupported block type"),
    ] {
        assert_eq!(decode(&format!("name = 1\n{text}")).1.first().map(String::as_str), Some(summary), "{text}");
    }
    assert_eq!(decode(&format!("name = 1\n{}", dynamic("set", "for_each = [1, 2]", "n = true"))).1.len(), 1);
}

#[test]
fn references_leave_out_iterators_only_where_they_are_bound() {
    let text =
        format!("name = provider::p::f(a.b)\n{}", dynamic("legacy", "for_each = legacy.x", "a = legacy.value + c"));
    let found = body_references(&body(&text), &schema());
    let used =
        found.iter().flat_map(|(name, found)| found.traversals.iter().map(move |it| format!("{name}: {}", **it)));
    assert_eq!(used.collect::<Vec<_>>(), ["name: a.b", "legacy: legacy.x", "legacy: c"]);
    assert_eq!(&*found[0].1.provider_calls[0].provider, "p");
}

#[test]
fn a_path_leads_to_the_text_that_set_it() {
    let body =
        body(&format!("typed = [a, b]\nlist {{ n = c }}\nlist {{}}\n{}", dynamic("list", "for_each = x", "n = d")));
    let text = |path: Path| span_of(&body, &schema(), &path).map(|span| span.text().to_owned());
    let list = Path::root().attribute("list");
    assert_eq!(text(Path::root().attribute("typed").index(1)).unwrap(), "b");
    assert_eq!([0, 1, 5].map(|index| text(list.index(index).attribute("n")).unwrap()), ["c", "list", "d"]);
    assert_eq!(text(Path::root().attribute("name")), None);
}
