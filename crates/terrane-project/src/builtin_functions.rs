//! The functions of the built-in provider, which turn values into HCL text and back.

use terrane_base::{Diagnostics, SourceFile, is_identifier, quote};
use terrane_provider::FunctionError;
use terrane_value::{Entries, Value};

pub fn call(name: &str, arguments: &[Value]) -> Result<Value, FunctionError> {
    let result = match (name, arguments) {
        ("decode_tfvars", [text]) => text.as_str().ok_or("a string is required".into()).and_then(decode),
        ("encode_expr" | "encode_tfvars", [value]) if value.has_unknown() => {
            Ok(Value::unknown_from(terrane_value::Type::String, value.origins()).refine_not_null())
        }
        ("encode_expr", [value]) => encode_expr(value).map(Value::string),
        ("encode_tfvars", [value]) => encode_tfvars(value).map(Value::string),
        _ => return Err(FunctionError::new(format!("there is no function {name} of these arguments"))),
    };
    result.map_err(|message| FunctionError { message, argument: Some(0) })
}

fn decode(text: &str) -> Result<Value, String> {
    let mut diagnostics = Diagnostics::new();
    let body = terrane_syntax::parse_file(&SourceFile::new("<decode_tfvars argument>", text), &mut diagnostics);
    let attributes = body.just_attributes(&mut diagnostics).into_iter();
    let value = Value::object(
        attributes
            .map(|attribute| (attribute.name, terrane_eval::evaluate_constant(&attribute.value, &mut diagnostics))),
    );
    // The detail is left out, since it may repeat a part of the text.
    match diagnostics.iter().find(|diagnostic| diagnostic.is_error()) {
        Some(error) => Err(format!("line {}: {}", error.span.as_ref().map_or(1, |span| span.line()), error.summary)),
        None => Ok(value),
    }
}

fn encode_expr(value: &Value) -> Result<String, String> {
    const HEAD: &str = "v = ";
    let mut text = HEAD.to_owned();
    write_value(&mut text, value);
    Ok(aligned(text)?.get(HEAD.len()..).unwrap_or_default().trim_end().to_owned())
}

fn encode_tfvars(value: &Value) -> Result<String, String> {
    let entries = value.as_entries().ok_or("an object or map is required, with one attribute for each variable")?;
    if !entries.keys().iter().all(|name| is_identifier(name)) {
        return Err("each key must be a valid variable name".into());
    }
    let mut text = String::new();
    write_entries(&mut text, entries, false);
    aligned(text)
}

fn aligned(text: String) -> Result<String, String> {
    terrane_syntax::format(&SourceFile::new("<encoded value>", text))
        .map_err(|_| "the value is nested too deeply".into())
}

fn write_value(text: &mut String, value: &Value) {
    if let Some(items) = value.as_slice() {
        text.push('[');
        for (index, item) in items.iter().enumerate() {
            text.push_str(if index == 0 { "" } else { ", " });
            write_value(text, item);
        }
        text.push(']');
    } else if let Some(entries) = value.as_entries().filter(|entries| !entries.is_empty()) {
        text.push_str("{\n");
        write_entries(text, entries, true);
        text.push('}');
    } else {
        text.push_str(&value.to_string());
    }
}

fn write_entries(text: &mut String, entries: Entries<'_>, in_braces: bool) {
    for (index, (key, value)) in entries.iter().enumerate() {
        // The peers leave a leading `for` bare, which then does not parse.
        let starts_a_loop = in_braces && index == 0 && &**key == "for";
        text.push_str(&if is_identifier(key) && !starts_a_loop { key.to_string() } else { quote(key) });
        text.push_str(" = ");
        write_value(text, value);
        text.push('\n');
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_the_peers_wrote_is_read_and_written_again_byte_for_byte() {
        let text = "a = 1\nbbb = {\n  \"a b\" = [1, {\n    k  = null\n    kk = {}\n  }, []]\n  for  = 1.5\n  \
                    long = \"x$${y}%%{z}\\n\\u0001é\\u00a0\"\n}\ncc   = null\ndddd = []\n";
        assert_eq!(encode_tfvars(&decode(text).unwrap()).unwrap(), text);
        assert_eq!(encode_expr(&decode("for = 1").unwrap()).unwrap(), "{\n  \"for\" = 1\n}");
    }

    #[test]
    fn only_constants_with_plain_names_pass() {
        assert_eq!(decode("a = 1\nb = var.c").unwrap_err(), "line 2: Variables not allowed");
        assert!(decode("a {}").is_err());
        assert!(encode_tfvars(&Value::object([("a b", Value::bool(true))])).is_err());
    }
}
