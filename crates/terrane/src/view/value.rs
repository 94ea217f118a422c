//! Values as `console` and `output` print them, with the conversions that tell their types.

use terrane_eval::HIDDEN;
use terrane_project::secrets;
use terrane_value::{Kind, Type, Value, go_quote};

use super::style::{put, spelt_out};

pub fn format(value: &Value) -> String {
    let mut out = String::new();
    write(&mut out, value, 0);
    out
}

fn write(out: &mut String, value: &Value, indent: usize) {
    match value.kind() {
        Kind::Unknown(_) => out.push_str("(known after apply)"),
        _ if value.marks().is_sensitive() => out.push_str(HIDDEN),
        _ if value.marks().is_ephemeral() => out.push_str("(ephemeral value)"),
        _ if secrets::for_values().is_in_outline(value) => out.push_str(HIDDEN),
        Kind::Null => null(out, value.ty()),
        Kind::Bool(value) => put!(out, "{value}"),
        Kind::Number(number) => put!(out, "{number}"),
        Kind::String(text) if text.contains('\n') => heredoc(out, text, indent),
        Kind::String(text) => go_quote(text, out),
        Kind::Tuple(items) => sequence(out, ("[", "]"), items, indent),
        Kind::List(items) => sequence(out, ("tolist([", "])"), items, indent),
        Kind::Set(items) => sequence(out, ("toset([", "])"), items, indent),
        Kind::Object(entries) | Kind::Map(entries) => {
            let (open, close) = if matches!(value.kind(), Kind::Map(_)) { ("tomap({", "})") } else { ("{", "}") };
            out.push_str(open);
            for (key, item) in entries {
                new_line(out, indent + 2);
                go_quote(key, out);
                out.push_str(" = ");
                write(out, item, indent + 2);
            }
            if !entries.is_empty() {
                new_line(out, indent);
            }
            out.push_str(close);
        }
    }
}

fn null(out: &mut String, ty: &Type) {
    match ty {
        Type::Dynamic => out.push_str("null"),
        Type::Bool | Type::Number | Type::String => put!(out, "to{}(null)", ty.keyword()),
        Type::List(element) | Type::Set(element) | Type::Map(element) => {
            put!(out, "to{}(null) /* of {} */", ty.keyword(), element.friendly_name());
        }
        Type::Tuple(_) | Type::Object(_) => put!(out, "null /* {} */", ty.friendly_name()),
    }
}

fn sequence(out: &mut String, (open, close): (&str, &str), items: &[Value], indent: usize) {
    out.push_str(open);
    for item in items {
        new_line(out, indent + 2);
        write(out, item, indent + 2);
        out.push(',');
    }
    if !items.is_empty() {
        new_line(out, indent);
    }
    out.push_str(close);
}

fn heredoc(out: &mut String, text: &str, indent: usize) {
    // The delimiter gets one more underscore than any line that could be taken for it.
    let underscores =
        |line: &str| line.trim().strip_prefix("EOT").filter(|rest| rest.bytes().all(|b| b == b'_')).map(str::len);
    let delimiter = format!("EOT{}", "_".repeat(text.lines().filter_map(underscores).max().map_or(0, |most| most + 1)));
    put!(out, "{}{delimiter}", if indent > 0 { "<<-" } else { "<<" });
    for line in text.split('\n') {
        new_line(out, indent);
        let (line, end) = line.strip_suffix('\r').map_or((line, ""), |line| (line, "\r"));
        put!(out, "{}{end}", spelt_out(line));
    }
    new_line(out, indent);
    out.push_str(&delimiter);
}

fn new_line(out: &mut String, indent: usize) {
    out.push('\n');
    out.extend(std::iter::repeat_n(' ', indent));
}

#[cfg(test)]
mod tests {
    use terrane_value::Marks;

    use super::*;

    #[test]
    fn values_print_as_in_the_peers_console() {
        let value = Value::object([
            ("list", Value::list(Type::String, [Value::string("a\u{1}${"), Value::null(Type::String)])),
            ("map", Value::map(Type::Number, [("a", Value::number(1).with_marks(Marks::SENSITIVE))])),
            ("none", Value::null(Type::set(Type::String))),
            ("text", Value::string("a\nEOT\n")),
            ("tuple", Value::tuple([Value::tuple([]), Value::dynamic()])),
        ]);
        let expected = r#"{
  "list" = tolist([
    "a\x01${",
    tostring(null),
  ])
  "map" = tomap({
    "a" = (sensitive value)
  })
  "none" = toset(null) /* of string */
  "text" = <<-EOT_
  a
  EOT
  
  EOT_
  "tuple" = [
    [],
    (known after apply),
  ]
}"#;
        assert_eq!(format(&value), expected);
    }
}
