use terrane_base::{Code, SourceFile};

use super::*;

fn span_of(name: &str, text: &str, part: &str) -> Span {
    let start = text.find(part).unwrap();
    Span::new(&SourceFile::new(name, text), start..start + part.len())
}

fn plain(diagnostics: &[Diagnostic]) -> String {
    render(diagnostics, &DiagnosticStyle::default())
}

fn bad_count() -> Diagnostic {
    let count = span_of("main.tf", "resource \"a\" \"b\" {\r\n  count = var.n\r\n}\r\n", "var.n");
    Diagnostic::error(Code::CountType, "Invalid count argument")
        .at(&count)
        .label(&count, "a list")
        .label(&span_of("variables.tf", "variable \"n\" {}\n", "\"n\""), "declared here")
        .value("var.n", "is a list of string")
        .detail("A count must be a whole number.")
        .help("To make one instance for each element, write:\n  count = length(var.n)")
}

#[test]
fn an_error_gives_place_values_cause_and_next_step() {
    let expected = r#"
Error: Invalid count argument
 --> main.tf:2:11
  |
2 |   count = var.n
  |           ^^^^^ a list
  |
 ::: variables.tf:1:10
  |
1 | variable "n" {}
  |          --- declared here
  |
  = with a.b
  = var.n is a list of string

A count must be a whole number.

help: To make one instance for each element, write:
        count = length(var.n)
"#;
    assert_eq!(plain(&[bad_count().about("a.b")]), expected);
}

#[test]
fn json_has_the_peers_fields() {
    let json = to_json(&bad_count());
    assert_eq!(json["range"]["start"], serde_json::json!({"line": 2, "column": 11, "byte": 30}));
    let expected = serde_json::json!({
        "context": "resource \"a\" \"b\"", "code": "  count = var.n", "start_line": 2,
        "highlight_start_offset": 10, "highlight_end_offset": 15,
        "values": [{"traversal": "var.n", "statement": "is a list of string"}],
    });
    assert_eq!(json["snippet"], expected);
}

#[test]
fn only_code_is_quoted() {
    for name in ["prod.tfvars", "secrets.json", "<value for var.password>", "s3.tfbackend"] {
        let span = span_of(name, "password = \"hunter2\" oops\n", "oops");
        let error = Diagnostic::error(Code::Syntax, "Bad").at(&span).label(&span, "here");
        let text = plain(std::slice::from_ref(&error));
        assert!(text.contains(&format!("{name}:1")) && text.contains("here"), "{text}");
        assert!(!text.contains("hunter2") && !to_json(&error).to_string().contains("hunter2"));
    }
}

#[test]
fn literals_that_are_declared_secret_are_starred() {
    let files = [
        ("a.tf", "variable \"p\" {\n  default = { here = \"hunter2é\" }\n  sensitive = true\n}\n"),
        ("a.tf", "variable \"p\" {\n  default = <<here\nhunter2\nhere\n  ephemeral = true\n}\n"),
        ("a.tf.json", r#"{"variable": {"here": {"default": "hunter2", "sensitive": true}}}"#),
        ("a.tf", "locals {\n  here = upper(sensitive(\"${var.a}hunter2\"))\n}\n"),
        ("a.tf", "terraform {\n  backend \"here\" { password = \"hunter2\" }\n}\n"),
        ("a.tf", "terraform {\n encryption {\n key_provider \"pbkdf2\" \"here\" { passphrase = \"hunter2\" }\n}\n}\n"),
    ];
    for (name, text) in files {
        let error = Diagnostic::error(Code::Internal, "Bad")
            .at(&span_of(name, text, "here").to(&span_of(name, text, "hunter2")));
        let shown = plain(std::slice::from_ref(&error)) + &to_json(&error).to_string();
        assert!(shown.contains("*******") && !shown.contains("hunter2"), "{shown}");
    }
}

#[test]
fn one_fault_in_many_instances_is_read_once() {
    let errors: Vec<_> = (0..1000).map(|index| bad_count().about(format!("a.b[{index}]"))).collect();
    let text = plain(&errors);
    assert_eq!(text.matches("Error:").count(), 1);
    assert!(text.ends_with("(the same error 999 more times: a.b[1], a.b[2], a.b[3], a.b[4], a.b[5], ...)\n"));

    let errors: Vec<_> = (0..25).map(|index| bad_count().detail(format!("Cause {index}."))).collect();
    let text = plain(&errors);
    assert_eq!(text.matches("Error:").count(), 20);
    assert!(text.contains("5 similar errors"));
}

#[test]
fn compact_warnings_give_summaries() {
    let warning =
        |part| Diagnostic::warning(Code::Internal, "Deprecated").at(&span_of("a.tf", "x\ny\n", part)).detail("Old.");
    let text = render(&[warning("x"), warning("y")], &DiagnosticStyle { color: false, compact_warnings: true });
    assert!(text.starts_with("\nWarnings:\n\n- Deprecated\n  on a.tf line 1 (and 1 more)\n") && !text.contains("Old."));
}

#[test]
fn no_field_can_drive_the_terminal() {
    let evil = "\x1b[2J\u{9b}\r\x07";
    let span = span_of(&format!("{evil}.tf"), &format!("a = \"{evil}\" # é"), "a");
    let error =
        Diagnostic::error(Code::Internal, evil).at(&span).label(&span, evil).value(evil, evil).detail(evil).help(evil);
    let text = plain(&[error.about(evil)]);
    assert!(!text.contains(|c: char| c.is_control() && c != '\n'), "{text:?}");
}

#[test]
fn any_span_can_be_shown() {
    let file = SourceFile::new("a.tf", format!("\u{feff}é\t=\r\n\n{}日本", "x".repeat(150)));
    let edges = || (0..14).chain(file.text().len() - 7..=file.text().len());
    for (start, end) in edges().flat_map(|start| edges().map(move |end| (start, end))) {
        let error = Diagnostic::error(Code::Internal, "Bad").at(&Span::new(&file, start..end));
        assert!(to_json(&error)["range"].is_object());
        assert!(plain(&[error]).contains("a.tf:"));
    }
    assert!(
        plain(&[Diagnostic::error(Code::Internal, "Bad").at(&Span::new(&SourceFile::new("a.tf", ""), 0..0))])
            .contains("a.tf")
    );
}

#[test]
fn secret_literals_of_a_json_file_are_starred_even_if_it_does_not_parse() {
    for secret in [
        r#""provider": {"p": [{"proxy": {"password": "é\"MARKER"}}]}"#,
        r#""terraform": {"encryption": {"key_provider": {"pbkdf2": {"k": {"passphrase": "MARKER"}}}}}"#,
        r#""locals": {"a": "${sensitive(\"MARKER\")}"}"#,
        r#""variable": {"v": {"default": "MARKER", "sensitive": true}}"#,
    ] {
        for end in ["}", ",,"] {
            let text = format!(r#"{{{secret}, "output": "shown"{end}"#);
            let shown = plain(&[Diagnostic::error(Code::Internal, "A").at(&span_of("main.tf.json", &text, "output"))]);
            assert!(shown.contains("\"shown\"") && shown.contains("***") && !shown.contains("MARKER"), "{shown}");
        }
    }
}

#[test]
fn places_far_apart_in_a_long_file_keep_their_line_numbers() {
    let file = SourceFile::new("main.tf", (1..=900).map(|line| format!("a{line:03} = 1\n")).collect::<String>());
    let name_on = |line| Span::new(&file, file.line_range(line).map(|it| it.start..it.start + 4).unwrap());
    let error = Diagnostic::error(Code::CountType, "Wrong").at(&name_on(800)).label(&name_on(2), "first");
    let shown = plain(&[error.label(&name_on(802), "next")]);
    for part in ["--> main.tf:800:1", "800 | a800 = 1", "802 | a802 = 1", "  2 | a002 = 1"] {
        assert!(shown.contains(part), "{shown}");
    }
}
