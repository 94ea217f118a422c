use terrane_base::SourceFile;
use terrane_syntax::{MAX_NESTING, parse_expression};

use crate::{parse, summaries};

#[test]
fn each_mistake_is_named_once_on_its_line() {
    for (text, expected) in [
        ("a = \nb = 1", "1: Invalid expression"),
        ("a = 1,\n", "1: Unexpected comma after argument"),
        ("a = 1 b = 2", "1: Missing newline after argument"),
        ("a = 1\na = 2", "2: Attribute redefined"),
        ("\"a\" = 1", "1: Invalid argument name"),
        ("a\n", "1: Argument or block definition required"),
        ("a \"b\" = {\n}", "1: Invalid block definition"),
        ("a \"${b}\" {\n}", "1: Invalid string literal"),
        ("\na {\n b = 1\n", "2: Unclosed configuration block"),
        ("a { b = 1, c = 2 }", "1: Invalid single-argument block definition"),
        ("a = [\n1\n2\n]", "3: Missing item separator"),
        ("a = f(\n1,\n2", "1: Unterminated function call"),
        ("a = { b = 1 c = 2 }", "1: Missing attribute separator"),
        ("a = b ? c\n", "1: Missing false expression in conditional"),
        ("a = [for x in y : x => x]", "1: Invalid 'for' expression"),
        ("a = 1.2.3", "1: Invalid number literal"),
        ("a = b.0.1", "1: Invalid legacy index syntax"),
        ("a = \"\\d\"", "1: Invalid escape sequence"),
        ("a = \"\\ud800\"", "1: Invalid escape sequence"),
        ("a = \"b\nc = 1", "1: Invalid multi-line string"),
        ("a = \"${b:-c}\"", "1: Extra characters after interpolation expression"),
        ("a = \"%{ if b }\"", "1: Unexpected end of template"),
        ("a = \"%{ if b }%{ endfor }\"", "1: Unexpected endfor directive"),
        ("a = <<E\nb\nE", "3: Unterminated template string"),
        ("a = 'b'", "1: Invalid character"),
        ("a = “b”", "1: Invalid character"),
        ("# a\rb = 1\r", "1: Invalid character"),
        ("/* a", "1: Unterminated comment"),
        ("a {\n<<<<<<< HEAD\nb = 1\n=======\nb = 2\n>>>>>>> c\n}", "2: Argument or block definition required"),
        ("{\"a\": 1,\n}", "1: Trailing comma in object"),
        ("{\n\"a\": 01}", "2: Invalid JSON number"),
        ("{\"a\": True}", "1: Invalid JSON keyword"),
        ("{\"a\": \"\\x\"}", "1: Invalid JSON string"),
        ("{\"a\": [\n1", "1: Unclosed array"),
        ("{} {}", "1: Extraneous data after value"),
    ] {
        assert_eq!(summaries(&parse(text).1), [expected], "{text}");
    }
}

#[test]
fn parsing_goes_on_after_an_error_and_keeps_what_it_can() {
    let (body, errors) = parse("a {\n  b = [1 2]\n  c = (1 +\n}\nd {\n  e = { f }\n  g = 1\n}\n}\nh = 1\n");
    assert_eq!(errors.iter().map(|error| error.span.as_ref().unwrap().line()).collect::<Vec<_>>(), [2, 4, 6, 9]);
    let file = body.as_native().unwrap();
    assert!(file.expr("h").is_some());
    assert_eq!(file.blocks[1].body.as_native().unwrap().attributes.len(), 2);
}

#[test]
fn nesting_of_every_kind_is_refused_past_the_limit() {
    let nest = |open: &str, middle: &str, close: &str, n| format!("{}{middle}{}", open.repeat(n), close.repeat(n));
    let texts = |n| {
        let values =
            [("(", ")"), ("[", "]"), ("{a=", "}"), ("f(", ")"), ("!", ""), ("a[", "]"), ("a?b:", ""), ("\"${", "}\"")];
        values.map(|(open, close)| format!("a = {}", nest(open, "1", close, n))).into_iter().chain([
            format!("a = b{}", "[*]".repeat(n)),
            format!("a = \"{}\"", nest("%{if a}", "", "%{endif}", n)),
            nest("a {\n", "", "}\n", n),
            nest("{\"a\":", "1", "}", n),
        ])
    };
    texts(MAX_NESTING - 1).for_each(|text| assert_eq!(summaries(&parse(&text).1), [""; 0], "{}", &text[..20]));
    for text in texts(20_000) {
        assert_eq!(
            parse(&text).1.iter().map(|error| error.code.as_str()).collect::<Vec<_>>(),
            ["nesting-limit"],
            "{}",
            &text[..20]
        );
    }
}

#[test]
fn a_traversal_displays_as_an_address() {
    let expr = parse_expression(&SourceFile::new("", "a . b.0 [ \"k\" ] /* c */ .d")).unwrap();
    assert_eq!(expr.static_traversal().unwrap().to_string(), "a.b[0][\"k\"].d");
    assert!(parse_expression(&SourceFile::new("", "a[b]")).unwrap().as_traversal().is_none());
}
