//! What recorded expressions cannot show: files, origins, messages and limits.

use std::fs;
use std::path::Path;

use terrane_eval::functions;
use terrane_value::{Marks, Value};

use crate::Fixture;

fn shown(fixture: &Fixture, source: &str) -> String {
    fixture.evaluate(source).map_or_else(|errors| errors.to_string(), |value| value.to_string())
}

fn planning() -> Fixture<'static> {
    Fixture::planning(Path::new("."))
}

#[test]
fn files_are_read_from_the_base_directory() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir_all(folder.path().join("sub/deep")).unwrap();
    let files: [(&str, &[u8]); 6] = [
        ("sub/é.md", b""),
        ("a.txt", b"one\r\n"),
        (".hidden.txt", b""),
        ("sub/b.bin", b"\xff"),
        ("sub/deep/c.txt", b"${greeting}!"),
        ("loop.tftpl", b"${templatefile(\"loop.tftpl\", {})}"),
    ];
    files.iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
    #[cfg(unix)]
    std::os::unix::fs::symlink("..", folder.path().join("sub/up")).unwrap();
    let fixture = Fixture::planning(folder.path());
    for (source, expected) in [
        (r#"file("sub/../a.txt")"#, r#""one\r\n""#),
        (r#"filebase64("sub/b.bin")"#, r#""/w==""#),
        (r#"filesha256("a.txt") == sha256("one\r\n")"#, "true"),
        (r#"[fileexists("a.txt"), fileexists("none")]"#, "[true, false]"),
        (r#"fileset(".", "*.txt")"#, r#"[".hidden.txt", "a.txt"]"#),
        (r#"fileset(".", "**/[ac].txt")"#, r#"["a.txt", "sub/deep/c.txt"]"#),
        (r#"fileset("sub", "{b.bin,deep/*}")"#, r#"["b.bin", "deep/c.txt"]"#),
        (r#"fileset("none", "*")"#, "[]"),
        (r#"[for p in ["?.md", "[^a-z].md", "[é-]*", "d**"] : length(fileset("sub", p))]"#, "[1, 1, 1, 0]"),
        (r#"fileset("sub", "deep/**")"#, r#"["deep/c.txt"]"#),
        (r#"templatefile("sub/deep/c.txt", { greeting = "hi" })"#, r#""hi!""#),
        (r#"templatefile("sub/deep/c.txt", { greeting = local.secret })"#, "(sensitive value)"),
    ] {
        assert_eq!(shown(&fixture, source), expected, "{source}");
    }
    for (source, cause) in [
        (r#"file("none")"#, "no file exists"),
        (r#"fileset(".", "{a")"#, "unclosed"),
        (r#"file("sub/b.bin")"#, "not UTF-8"),
        (r#"fileexists("sub")"#, "directory"),
        (r#"templatefile("loop.tftpl", {})"#, "includes itself"),
    ] {
        assert!(shown(&fixture, source).contains(cause), "{source}");
    }
}

#[test]
fn an_unknown_result_waits_only_for_what_made_it_unknown() {
    let fixture = planning();
    for (source, expected) in [
        ("format(\"%s%s\", local.id, terraform_data.u.output)", &["id", "output"][..]),
        ("zipmap([local.id], [terraform_data.u.output])", &["id"]),
        ("lookup({ a = terraform_data.u.output }, local.id)", &["id"]),
        ("flatten([[terraform_data.u.output], local.list])", &["id"]),
        ("length(toset([terraform_data.u.output, \"a\"]))", &["output"]),
        ("upper(uuid())", &["uuid()"]),
    ] {
        let origins: Vec<String> =
            fixture.evaluate(source).unwrap().origins().iter().map(ToString::to_string).collect();
        assert_eq!(origins, expected, "{source}");
    }
}

#[test]
fn impure_functions_give_values_when_applying() {
    let mut fixture = planning();
    fixture.context.impure_unknown = false;
    let source = r#"[uuid() != uuid(), timecmp(timestamp(), plantimestamp()), substr(bcrypt("x", 4), 0, 7)]"#;
    assert_eq!(shown(&fixture, source), r#"[true, 1, "$2a$04$"]"#);
}

#[test]
fn ephemeral_parts_become_null() {
    let mut fixture = planning();
    let token = Value::from("t").with_marks(Marks::EPHEMERAL);
    fixture.names.insert("var", Value::object([("login", Value::tuple([token, "user".into()]))]));
    assert_eq!(shown(&fixture, "join(\":\", var.login)"), "(ephemeral value)");
    assert_eq!(shown(&fixture, "ephemeralasnull(var.login)"), r#"[null, "user"]"#);
}

#[test]
fn small_inputs_that_stand_for_vast_values_are_refused() {
    let aliases: String = (1..30).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]\\n", level - 1)).collect();
    for (source, cause) in [
        ("setproduct(range(1000), range(1000), range(1000))".to_owned(), "4,000,000"),
        ("format(\"%9999999999s\", 1)".to_owned(), "1,048,576"),
        ("indent(9999999999, \"\\n\")".to_owned(), "1,048,576"),
        ("tonumber(\"1e999999999\")".to_owned(), "too large"),
        (format!("yamldecode(\"a0: &a0 x\\n{aliases}\")"), "10,000,000"),
        (format!("yamldecode(\"{}\")", "- ".repeat(501) + "x"), "500 levels"),
        (format!("jsondecode(\"{}{}\")", "[".repeat(502), "]".repeat(502)), "500 levels"),
    ] {
        let with_room = std::thread::Builder::new().stack_size(64 << 20);
        let message = std::thread::scope(|scope| {
            with_room.spawn_scoped(scope, || shown(&planning(), &source)).unwrap().join().unwrap()
        });
        assert!(message.contains(cause), "{source}: {message}");
    }
}

/// Every function, with arguments of every sort.
#[test]
fn no_call_panics_or_shows_a_secret() {
    let arguments: Vec<&str> = r#"null; 0; 1; -1; 2.5; 1e30; 1 / 0; -9223372036854775808; true; ""; "a"; "%s"; "é"; "::/0";
        "10.0.0.0/8"; "2020-01-02T03:04:05Z"; []; {}; [null]; ["a", "b"]; [[1], []]; { a = null }; tolist(null); toset([1]);
        tomap({ a = ["x"] }); local.any; local.id; local.num; local.list; local.set; local.map; [local.any];
        toset([local.id, "a"]); local.bool ? [1] : [2]; local.secret; local.secret; local.secret; [local.secret];
        { (local.secret) = [] }; [{ (local.secret) = 1 }, 1]; "(${local.secret}"; "$${${local.secret}}""#
        .split(';')
        .map(str::trim)
        .collect();
    let empty = tempfile::tempdir().unwrap();
    let (fixture, mut random) = (Fixture::planning(empty.path()), fastrand::Rng::with_seed(1));
    // `nonsensitive` is there to show secrets.
    for function in functions::all().iter().filter(|function| function.name != "nonsensitive") {
        for _ in 0..150 {
            let count = (function.parameters.len() + random.usize(..5) / 2).saturating_sub(random.usize(..3) / 2);
            let count = if function.parameters.iter().any(|parameter| parameter.variadic) {
                count
            } else {
                function.parameters.len()
            };
            let chosen: Vec<&str> = (0..count).map(|_| arguments[random.usize(..arguments.len())]).collect();
            let source = format!("{}({})", function.name, chosen.join(", "));
            let outcome = format!("{:?}", fixture.evaluate(&source).map(|value| value.to_string()));
            assert!(!outcome.contains("hunter2"), "{source}: {outcome}");
        }
    }
}
