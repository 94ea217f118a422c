//! `csvdecode`. It is as strict as Go's reader: a stray quote or a row of the wrong length is an error.

use super::prelude::*;

pub(super) fn functions() -> Vec<Function> {
    vec![
        function("csvdecode", [string("str")], Type::Dynamic, csvdecode)
            .about("Reads CSV with a header line as a list of objects."),
    ]
}

fn csvdecode(call: &Call) -> Outcome {
    let text = call.str(0).replace("\r\n", "\n");
    let text = text.strip_suffix('\r').unwrap_or(&text);
    let mut rest = text.trim_start_matches('\n');
    let mut rows: Vec<Vec<String>> = Vec::new();
    while !rest.is_empty() {
        let start = text.len() - rest.len();
        let on_line = |why: &str| failed(format!("line {} of the CSV {why}", text[..start].matches('\n').count() + 1));
        let row = read_row(&mut rest).ok_or_else(|| on_line("has a stray or unclosed quote"))?;
        if let Some(header) = rows.first().filter(|header| header.len() != row.len()) {
            return Err(on_line(&format!(
                "has {}, but the header has {}",
                terrane_base::plural(row.len(), "field"),
                header.len()
            )));
        }
        rows.push(row);
        rest = rest.trim_start_matches('\n');
    }
    let (header, rows) = rows.split_first().ok_or_else(|| failed("the CSV has no header line"))?;
    let object = |row: &Vec<String>| {
        Value::object(header.iter().map(String::as_str).zip(row.iter().map(|field| field.as_str().into())))
    };
    let sample = object(header);
    if sample.children().len() < header.len() {
        return Err(failed("two columns of the CSV have the same name"));
    }
    Ok(Value::list(sample.ty().clone(), rows.iter().map(object)))
}

fn read_row(rest: &mut &str) -> Option<Vec<String>> {
    let mut fields = Vec::new();
    loop {
        fields.push(read_field(rest)?);
        match rest.strip_prefix(',') {
            Some(after) => *rest = after,
            None if rest.is_empty() || rest.starts_with('\n') => return Some(fields),
            None => return None,
        }
    }
}

fn read_field(rest: &mut &str) -> Option<String> {
    if !rest.starts_with('"') {
        let field;
        (field, *rest) = rest.split_at(rest.find([',', '\n', '"']).unwrap_or(rest.len()));
        return Some(field.to_owned());
    }
    // A doubled quote reads as two quoted runs that touch.
    let mut runs = Vec::new();
    while let Some(inside) = rest.strip_prefix('"') {
        let run;
        (run, *rest) = inside.split_once('"')?;
        runs.push(run);
    }
    Some(runs.join("\""))
}
