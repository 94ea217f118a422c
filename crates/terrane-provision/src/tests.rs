//! `local-exec`, and the checks that all provisioners share.

use std::cell::RefCell;

use terrane_provider::rules::with_members;
use terrane_value::Type;

use super::*;

fn config(kind: &str, arguments: &[(&str, Value)]) -> Value {
    with_members(&schema(kind).unwrap().empty_value(), arguments)
}

fn local_exec(command: &str, more: &[(&str, Value)], sensitive: bool) -> (Vec<String>, Result<(), Diagnostic>) {
    let config = with_members(&config("local-exec", more), &[("command", command.into())]);
    let lines = RefCell::new(Vec::new());
    let output = |line: &str| lines.borrow_mut().push(line.to_owned());
    let outcome = run("local-exec", &config, None, &RootDir::CURRENT, sensitive, &output, &|| false);
    (lines.take(), outcome)
}

#[test]
fn both_streams_arrive_in_order_by_the_line() {
    let (lines, outcome) = local_exec(r#"printf "a\r\n"; echo b >&2; printf c; exit 3"#, &[], false);
    assert_eq!(
        lines,
        [r#"Executing: ["/bin/sh" "-c" "printf \"a\\r\\n\"; echo b >&2; printf c; exit 3"]"#, "a", "b", "c"]
    );
    assert!(outcome.unwrap_err().detail.ends_with("exit status 3. Output: a\r\nb\nc"));
}

#[test]
fn the_arguments_shape_the_command() {
    let arguments = [
        ("interpreter", Value::list(Type::String, ["/bin/sh", "-c", r#"echo "$0 $X $PWD""#].map(Value::from))),
        ("environment", Value::map(Type::String, [("X", "$y".into()), ("UNSET", Value::null(Type::String))])),
        ("working_dir", "/".into()),
        ("quiet", true.into()),
    ];
    let (lines, outcome) = local_exec("a; b", &arguments, false);
    assert_eq!(
        (lines, outcome),
        (vec!["local-exec: Executing: Suppressed by quiet=true".into(), "a; b $y /".into()], Ok(()))
    );
}

#[test]
fn a_sensitive_provisioner_tells_nothing() {
    let interpreter = ("interpreter", Value::list(Type::String, ["/hunter2".into()]));
    for more in [&[][..], &[("working_dir", "/hunter2".into())], &[interpreter]] {
        let (lines, outcome) = local_exec("echo hunter2; false", more, true);
        assert_eq!(lines, ["(output suppressed due to sensitive value in config)"]);
        assert!(!outcome.unwrap_err().to_string().contains("hunter2"));
    }
}

#[test]
fn alternatives_exclude_each_other_once_they_are_known() {
    let valid = |arguments: &[(&str, Value)]| validate("file", &config("file", arguments)).is_ok();
    assert!(!valid(&[]) && !valid(&[("source", "a".into()), ("content", "".into())]));
    assert!(
        valid(&[("content", "".into())]) && valid(&[("source", "a".into()), ("content", Value::unknown(Type::String))])
    );
}

#[test]
fn winrm_and_a_missing_connection_are_refused_by_name() {
    let winrm = with_members(&connection_schema().empty_value(), &[("type", "winrm".into())]);
    let config = config("file", &[("content", "".into())]);
    let refusal = |connection| {
        run("file", &config, connection, &RootDir::CURRENT, false, &|_| (), &|| false).unwrap_err().to_string()
    };
    assert!(refusal(Some(&winrm)).contains("WinRM") && refusal(None).contains("`connection` block"));
}
