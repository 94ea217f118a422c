//! The syntax of the CLI configuration. It is HCL 1, whose quoted argument names a `.tf` parser refuses.
//!
//! These files hold tokens, so an error gives a line number and never quotes the text.

use serde_json::Value;

const MAX_DEPTH: usize = 32;

/// A block's labels are read as objects within objects, as JSON would write them.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Node {
    /// A string, number or boolean.
    Text(String),
    List(Vec<Node>),
    /// Names may repeat.
    Object(Vec<(String, Node)>),
}

impl Node {
    pub(super) fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// The members of an object, or of each object in a list.
    pub(super) fn members(&self) -> Vec<(&str, &Node)> {
        match self {
            Self::Text(_) => Vec::new(),
            Self::List(items) => items.iter().flat_map(Self::members).collect(),
            Self::Object(members) => members.iter().map(|(name, node)| (name.as_str(), node)).collect(),
        }
    }

    pub(super) fn get(&self, name: &str) -> Option<&Node> {
        self.members().into_iter().find(|(found, _)| *found == name).map(|(_, node)| node)
    }

    pub(super) fn text_of(&self, name: &str) -> Option<&str> {
        self.get(name)?.text()
    }

    pub(super) fn texts_of(&self, name: &str) -> Vec<&str> {
        match self.get(name) {
            Some(Self::List(items)) => items.iter().filter_map(Self::text).collect(),
            other => other.and_then(Self::text).into_iter().collect(),
        }
    }

    fn from_json(value: Value) -> Self {
        match value {
            Value::String(text) => Self::Text(text),
            Value::Array(items) => Self::List(items.into_iter().map(Self::from_json).collect()),
            Value::Object(map) => Self::Object(map.into_iter().map(|(k, v)| (k, Self::from_json(v))).collect()),
            other => Self::Text(other.to_string()),
        }
    }
}

/// On failure, gives the line and what was expected there.
pub(super) fn parse(text: &str) -> Result<Node, (usize, &'static str)> {
    let text = text.trim_start_matches('\u{feff}');
    if text.trim_start().starts_with('{') {
        return serde_json::from_str(text).map(Node::from_json).map_err(|error| (error.line(), "valid JSON"));
    }
    let mut parser = Parser { rest: text };
    let parsed = parser.members(0).and_then(|node| if parser.rest.is_empty() { Ok(node) } else { Err("a name") });
    parsed.map_err(|expected| (text[..text.len() - parser.rest.len()].matches('\n').count() + 1, expected))
}

type Parsed<T> = Result<T, &'static str>;

struct Parser<'a> {
    rest: &'a str,
}

impl Parser<'_> {
    fn skip_blanks(&mut self) {
        loop {
            self.rest = self.rest.trim_start();
            let end = match self.rest.as_bytes() {
                [b'#', ..] | [b'/', b'/', ..] => "\n",
                [b'/', b'*', ..] => "*/",
                _ => return,
            };
            self.rest = self.rest.split_once(end).map_or("", |(_, rest)| rest);
        }
    }

    fn eat(&mut self, mark: char) -> bool {
        self.skip_blanks();
        self.rest.strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }

    fn members(&mut self, depth: usize) -> Parsed<Node> {
        let mut members = Vec::new();
        loop {
            self.skip_blanks();
            if self.rest.is_empty() || self.rest.starts_with('}') {
                return Ok(Node::Object(members));
            }
            members.push((self.word()?, self.after_name(depth)?));
            self.eat(',');
        }
    }

    fn after_name(&mut self, depth: usize) -> Parsed<Node> {
        if self.eat('=') || self.rest.starts_with('{') || depth > MAX_DEPTH {
            return self.value(depth + 1);
        }
        let label = self.word().map_err(|_| "`=`, a label or `{`")?;
        Ok(Node::Object(vec![(label, self.after_name(depth + 1)?)]))
    }

    fn value(&mut self, depth: usize) -> Parsed<Node> {
        if depth > MAX_DEPTH {
            Err("at most 32 levels of nesting")
        } else if self.eat('{') {
            let object = self.members(depth)?;
            if self.eat('}') { Ok(object) } else { Err("`}`") }
        } else if self.eat('[') {
            let mut items = Vec::new();
            while !self.eat(']') {
                items.push(self.value(depth + 1)?);
                self.eat(',');
            }
            Ok(Node::List(items))
        } else {
            self.word().map(Node::Text).map_err(|_| "a value")
        }
    }

    fn word(&mut self) -> Parsed<String> {
        self.skip_blanks();
        if self.rest.starts_with('"') {
            let mut strings = serde_json::Deserializer::from_str(self.rest).into_iter::<String>();
            let text = strings.next().and_then(Result::ok).ok_or("a string that ends on its line")?;
            self.rest = &self.rest[strings.byte_offset()..];
            return Ok(text);
        }
        let end = self.rest.find(|c: char| !c.is_alphanumeric() && !"_-.".contains(c)).unwrap_or(self.rest.len());
        let (word, rest) = self.rest.split_at(end);
        self.rest = rest;
        if word.is_empty() { Err("a name") } else { Ok(word.to_owned()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn native_and_json_forms_read_alike() {
        let native = "\u{feff}# note\r\na \"b\" { /* x */ \"c/d\" = [\"e\\n\", 1,] }\r\nf = true // end";
        assert_eq!(parse(native), parse(r#"{"a": {"b": {"c/d": ["e\n", 1]}}, "f": true}"#));
        assert_eq!(parse(native).unwrap().text_of("f"), Some("true"));
    }

    #[test]
    fn a_mistake_gives_its_line() {
        assert_eq!(parse("a = 1\nb {\n c = \n}"), Err((4, "a value")));
        assert_eq!(parse("a {"), Err((1, "`}`")));
        assert!(parse(&format!("a = {}", "[".repeat(100_000))).is_err() && parse(&"a ".repeat(100_000)).is_err());
    }
}
