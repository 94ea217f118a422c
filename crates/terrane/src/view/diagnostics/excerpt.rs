//! Which source text a diagnostic may quote.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use terrane_base::{Diagnostics, SourceFile, Span};
use terrane_eval::SECRETS;
use terrane_syntax::{Body, Expr, ExprKind, Schema, parse_file};

use super::json_literals;

const CONFIGURATION: &[&str] =
    &[".tf", ".tofu", ".tf.json", ".tofu.json", ".tftest.hcl", ".tofutest.hcl", ".tfmock.hcl"];

/// Any text that is neither configuration nor one of these (variables, backend settings, credentials, a template that
/// came from a value) may hold a secret, so its place is given and its lines are not.
const OTHER_CODE: &[&str] = &[".lock.hcl", ".tftpl", ".tpl", ".tmpl", "<console-input>", "<stdin>", "<expression>"];

/// The blocks whose every string may be a credential or a key. A test's `variables` are as secret as a variables file.
const SECRET_BLOCKS: &[&str] = &["key_provider", "variables"];

const SIGNING_IN: &[&str] = &["backend", "provider", "connection"];

/// Arguments of those blocks that hold one of these words are credentials.
const CREDENTIALS: &[&str] = &["password", "secret", "token", "private_key", "access_key", "conn_str", "credentials"];

pub struct Excerpt {
    file: Arc<SourceFile>,
    /// The file's text, with a star for each byte of a literal that is declared secret.
    pub text: String,
    /// The extent and header of each top-level block.
    blocks: Vec<(Range<usize>, String)>,
    known_secrets: usize,
}

/// Diagnostics come grouped by file, and each points into a few others.
const FILES_KEPT: usize = 8;

thread_local! {
    /// Saves parsing a file once for each diagnostic. The one last used comes first.
    static RECENT: RefCell<Vec<Rc<Excerpt>>> = const { RefCell::new(Vec::new()) };
}

impl Excerpt {
    /// The span's file, if its lines may be shown.
    pub fn of(span: &Span) -> Option<Rc<Self>> {
        let file = span.file();
        let is = |endings: &[&str]| endings.iter().any(|ending| file.name().ends_with(ending));
        if !is(CONFIGURATION) && !is(OTHER_CODE) {
            return None;
        }
        RECENT.with_borrow_mut(|recent| {
            recent.retain(|excerpt| excerpt.known_secrets == SECRETS.count());
            let excerpt = match recent.iter().position(|excerpt| Arc::ptr_eq(&excerpt.file, file)) {
                Some(at) => recent.remove(at),
                None => Rc::new(Self::read(file, is(CONFIGURATION))),
            };
            recent.truncate(FILES_KEPT - 1);
            recent.insert(0, excerpt.clone());
            Some(excerpt)
        })
    }

    fn read(file: &Arc<SourceFile>, is_configuration: bool) -> Self {
        let mut excerpt = Self {
            file: file.clone(),
            text: file.text().to_owned(),
            blocks: Vec::new(),
            known_secrets: SECRETS.count(),
        };
        if is_configuration {
            let mut errors = Diagnostics::new();
            let body = parse_file(file, &mut errors);
            if file.name().ends_with(".json") {
                excerpt.hide_json_literals(errors.has_errors());
            }
            excerpt.hide_defaults(&body);
            excerpt.hide_literals(&body, false, false);
            let blocks = body.as_native().into_iter().flat_map(|content| &content.blocks);
            excerpt.blocks = blocks.map(|block| (block.span().range(), block.header.text().to_owned())).collect();
        }
        SECRETS.places(file.text()).into_iter().for_each(|place| excerpt.star(place));
        excerpt
    }

    /// The header of the top-level block that holds the span.
    pub fn context(&self, span: &Span) -> Option<&str> {
        let start = span.range().start;
        let (extent, header) = self.blocks.get(self.blocks.partition_point(|(extent, _)| extent.end <= start))?;
        if extent.contains(&start) { Some(header) } else { None }
    }

    fn hide_defaults(&mut self, body: &Body) {
        let ignored = &mut Diagnostics::new();
        let variables = Schema { blocks: &[("variable", &["name"])], ..Schema::EMPTY };
        let arguments = Schema { optional: &["default", "sensitive", "ephemeral"], ..Schema::EMPTY };
        for variable in body.partial_content(&variables, ignored).0.blocks {
            let (content, _) = variable.body.partial_content(&arguments, ignored);
            let is_set = |name| content.expr(name).is_some_and(|flag| !matches!(flag.kind(), ExprKind::Bool(false)));
            if let Some(default) = content.expr("default")
                && (is_set("sensitive") || is_set("ephemeral"))
            {
                self.hide(default, true);
            }
        }
    }

    /// In a file that does not parse, there is no telling which variables are sensitive.
    fn hide_json_literals(&mut self, is_broken: bool) {
        let file = self.file.clone();
        json_literals::each(file.text(), |names, place| {
            let signs_in = names.iter().position(|name| SIGNING_IN.contains(name));
            let is_secret = names.iter().any(|name| SECRET_BLOCKS.contains(name))
                || signs_in.is_some_and(|block| names[block + 1..].iter().any(|name| is_credential(name)))
                || (is_broken && names.contains(&"default"))
                || file.text()[place.clone()].replace("nonsensitive(", "").contains("sensitive(");
            if is_secret {
                self.star(place);
            }
        });
    }

    /// Keeps the length of the text, so that every span still fits it.
    fn star(&mut self, place: Range<usize>) {
        let Some(secret) = self.text.get(place.clone()) else { return };
        let star = |c: char| if matches!(c, '"' | '\r' | '\n') { c.to_string() } else { "*".repeat(c.len_utf8()) };
        let stars: String = secret.chars().map(star).collect();
        self.text.replace_range(place, &stars);
    }

    fn hide_literals(&mut self, body: &Body, all: bool, credentials: bool) {
        let Some(content) = body.as_native() else { return };
        for argument in &content.attributes {
            self.hide(&argument.value, all || (credentials && is_credential(&argument.name)));
        }
        for block in &content.blocks {
            let signs_in = SIGNING_IN.contains(&&*block.kind);
            self.hide_literals(&block.body, all || SECRET_BLOCKS.contains(&&*block.kind), credentials || signs_in);
        }
    }

    /// Hides the literals of a secret expression, and those that any expression passes to `sensitive`.
    fn hide(&mut self, expr: &Expr, secret: bool) {
        match expr.kind() {
            ExprKind::String(_) | ExprKind::JsonString(_) | ExprKind::Integer(_) | ExprKind::Decimal(_) if secret => {
                self.star(expr.span().range());
            }
            kind => {
                let secret = secret || matches!(kind, ExprKind::Call(call) if &*call.name == "sensitive");
                // The spans within a JSON string are not exact, so such a string is hidden whole or not at all.
                if !matches!(kind, ExprKind::JsonString(_)) {
                    expr.each_child(&mut |child| self.hide(child, secret));
                }
            }
        }
    }
}

fn is_credential(argument: &str) -> bool {
    CREDENTIALS.iter().any(|word| argument.contains(word))
}
