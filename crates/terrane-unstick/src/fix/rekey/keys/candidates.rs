//! Other keys for the same instances. Every form of `for_each` is first spelt as `{ for ... : KEY => VALUE }`.

use std::collections::HashSet;

use terrane_base::{SourceFile, Span, object_key, quote};
use terrane_config::Module;
use terrane_eval::references;
use terrane_syntax::{Expr, ExprKind, For, Key, StepKind, parse_expression};
use terrane_value::Kind;

use crate::fix::rekey::ModuleScopes;
use crate::fix::rekey::elements::distinguishing_fields;
use crate::fix::rekey::sites::{fresh_name, operand};
use crate::names::{self, bare, spelling};
use crate::rewrite::Edit;

pub(super) struct Candidate {
    pub for_each: String,
    /// Expressions for a list of `[OLD, NEW]`, and for a map from the one to the other.
    pub pairs: String,
    pub translation: String,
    /// What gives the old `each.key`, and the old `each.value` if that has changed.
    pub old_key: String,
    pub old_value: Option<String>,
    pub source: Source,
}

/// Where the new keys come from. `old` is the attribute that gave the old ones, if one did: `.id`.
pub(super) enum Source {
    /// The keys of the collection with this spelling.
    OwnKeys {
        collection: String,
        old: Option<String>,
    },
    Field {
        old: Option<String>,
        new: Option<String>,
    },
    Position,
    Names,
}

/// Best first. `block` is the text of the block.
pub(super) fn candidates(module: &Module, expr: &Expr, scopes: &ModuleScopes<'_>, block: &str) -> Vec<Candidate> {
    let inner = unwrapped(module, expr);
    let item = fresh_name("item", inner.span().text());
    let text = match inner.kind() {
        ExprKind::Tuple(items) => return by_names(items).into_iter().collect(),
        ExprKind::For(For { key: Some(_), .. }) => inner.span().text().to_owned(),
        ExprKind::For(it) => {
            let text = inner.span().text();
            let value = it.value.span();
            let keyed = spliced(inner.span(), vec![Edit::new(value.range(), format!("{0} => {0}", value.text()))]);
            format!("{{ {} }}", keyed[1..keyed.len() - usize::from(text.ends_with(']'))].trim_matches(' '))
        }
        _ => {
            let (all, steps) = splat(inner).unwrap_or((inner.span().text(), ""));
            format!("{{ for {item} in {all} : {item}{steps} => {item}{steps} }}")
        }
    };
    let parsed = parse_expression(&SourceFile::new("", text)).ok();
    match parsed.as_ref().map(|it| (it.span(), it.kind())) {
        Some((span, ExprKind::For(each @ For { key: Some(key), group: false, .. }))) => {
            Loop { span, each, key }.candidates(scopes, block)
        }
        _ => Vec::new(),
    }
}

/// The expression behind locals, and behind calls that only change the kind of collection or drop repeats.
pub(super) fn unwrapped<'e>(module: &'e Module, expr: &'e Expr) -> &'e Expr {
    let next = |expr: &&'e Expr| match names::call(expr, &["toset", "tolist", "tomap", "distinct", "compact", "sort"]) {
        Some([inner]) => Some(bare(inner)),
        _ => Some(bare(&names::local(module, names::reference(expr).filter(|it| it.steps.len() == 1)?)?.expr)),
    };
    std::iter::successors(Some(bare(expr)), next).take(names::DEPTH).last().unwrap_or(expr)
}

/// `ALL` and `.steps`, in `ALL[*].steps`.
fn splat(expr: &Expr) -> Option<(&str, &str)> {
    let steps = match expr.kind() {
        ExprKind::Reference(it) => &it.steps,
        ExprKind::Access(_, steps) => steps,
        _ => return None,
    };
    let at = steps.iter().position(|step| matches!(step.kind, StepKind::Splat { .. }))?;
    let text = expr.span().text();
    let start = expr.span().range().start;
    let splat = steps[at].span.range();
    let reaches_end = matches!(steps[at].kind, StepKind::Splat { reach } if at + 1 + reach == steps.len());
    if !reaches_end {
        return None;
    }
    Some((&text[..splat.start - start], &text[splat.end - start..]))
}

/// `[aws_vpc.main.id, "vpc-1"]` is keyed `main` and `vpc-1`.
fn by_names(items: &[Expr]) -> Option<Candidate> {
    let name = |item: &Expr| {
        let Some(reference) = names::reference(item) else { return bare(item).as_string().map(ToString::to_string) };
        let first = usize::from(&*reference.root == "data");
        let key = match reference.steps.get(first + 1).and_then(|step| step.key()) {
            Some(Key::String(key)) => format!("_{key}"),
            Some(Key::Integer(index)) => format!("_{index}"),
            None => String::new(),
        };
        Some(format!("{}{key}", reference.attribute(first)?))
    };
    let distinct = |names: &Vec<String>| names.iter().collect::<HashSet<_>>().len() == items.len();
    let names = items.iter().map(name).collect::<Option<Vec<_>>>().filter(distinct);
    let names = names.or_else(|| {
        items.iter().map(|it| names::reference(it).map(ToString::to_string).or_else(|| name(it))).collect()
    })?;
    let joined = |entry: &dyn Fn(&str, &str) -> String| {
        names.iter().zip(items).map(|(name, item)| entry(name, item.span().text())).collect::<Vec<_>>().join(", ")
    };
    Some(Candidate {
        for_each: format!("{{ {} }}", joined(&|name, item| format!("{} = {item}", object_key(name)))),
        pairs: format!("[{}]", joined(&|name, item| format!("[{item}, {}]", quote(name)))),
        translation: format!("{{ {} }}", joined(&|name, item| format!("({item}) = {}", quote(name)))),
        old_key: "each.value".to_owned(),
        old_value: None,
        source: Source::Names,
    })
}

struct Loop<'e> {
    span: &'e Span,
    each: &'e For,
    key: &'e Expr,
}

impl Loop<'_> {
    fn candidates(&self, scopes: &ModuleScopes<'_>, block: &str) -> Vec<Candidate> {
        let For { key_name, value_name, collection, .. } = self.each;
        let collection = match names::call(collection, &["values"]) {
            Some([map]) if key_name.is_none() => map,
            _ => collection,
        };
        let wholes = scopes.values(collection.span().text());
        let is = |test: fn(Kind<'_>) -> bool| wholes.iter().any(|(_, it)| test(it.kind()));
        let is_map = is(|kind| matches!(kind, Kind::Map(_) | Kind::Object(_)));
        let own = key_name
            .as_ref()
            .map_or_else(|| fresh_name(if is_map { "key" } else { "index" }, self.span.text()), ToString::to_string);
        let old = names::reference(self.key).filter(|it| it.root == *value_name && !it.steps.is_empty());
        let old = old.map(|it| it.steps.iter().map(ToString::to_string).collect::<String>());
        let by_own = |source| self.candidate(collection, Some(&own), &own, source);

        let elements = scopes.values(&format!("[{} : {value_name}{}]", self.head(collection, None), self.filter()));
        let elements: Vec<_> = elements.iter().map(|(_, it)| it.children()).collect();
        let mut found = Vec::new();
        if is_map {
            found.extend(by_own(Source::OwnKeys { collection: spelling(collection), old: old.clone() }));
        }
        for fields in distinguishing_fields(&elements, block) {
            let source = Source::Field { old: old.clone(), new: fields.plain().map(str::to_owned) };
            found.extend(self.candidate(collection, None, &fields.key_of(value_name), source));
        }
        if is(|kind| matches!(kind, Kind::List(_) | Kind::Tuple(_))) {
            found.extend(by_own(Source::Position));
        }
        found
    }

    /// `own` names the collection's own key, if that is the new key.
    fn candidate(&self, collection: &Expr, own: Option<&str>, new_key: &str, source: Source) -> Option<Candidate> {
        let For { key_name, value_name, value, .. } = self.each;
        let in_block = |expr: &Expr| {
            let mut edits = Vec::new();
            for reference in references(expr).traversals {
                if reference.root == *value_name {
                    edits.push(Edit::new(reference.root_span.range(), "each.value".to_owned()));
                } else if key_name.as_ref() == Some(&reference.root) {
                    // The block can still see the collection's key only if that becomes its own.
                    own?;
                    edits.push(Edit::new(reference.root_span.range(), "each.key"));
                }
            }
            let text = spliced(expr.span(), edits);
            Some(if operand(expr) == expr.span().text() { text } else { format!("({text})") })
        };
        let mut edits = vec![
            Edit::new(self.each.collection.span().range(), collection.span().text().to_owned()),
            Edit::new(self.key.span().range(), new_key.to_owned()),
        ];
        let (old_key, old_value) = match spelling(value) {
            spelt if spelt == spelling(self.key) => ("each.value".to_owned(), None),
            spelt if spelt == **value_name => (in_block(self.key)?, None),
            _ => {
                edits.push(Edit::new(value.span().range(), value_name.to_string()));
                (in_block(self.key)?, Some(in_block(value)?))
            }
        };
        if key_name.is_none()
            && let Some(own) = own
        {
            let head = &self.span.file().text()[..self.each.collection.span().range().start];
            let at = head.trim_end().strip_suffix("in")?.trim_end().strip_suffix(&**value_name)?.len();
            edits.push(Edit::new(at..at, format!("{own}, ")));
        }
        let head = self.head(collection, own);
        let old = self.key.span().text();
        let filter = self.filter();
        Some(Candidate {
            for_each: spliced(self.span, edits),
            pairs: format!("[{head} : [{old}, {new_key}]{filter}]"),
            translation: format!("{{ {head} : {old} => {new_key}{filter} }}"),
            old_key,
            old_value,
            source,
        })
    }

    fn head(&self, collection: &Expr, own: Option<&str>) -> String {
        let key = own.or(self.each.key_name.as_deref()).map(|name| format!("{name}, ")).unwrap_or_default();
        format!("for {key}{} in {}", self.each.value_name, collection.span().text())
    }

    fn filter(&self) -> String {
        self.each.condition.as_ref().map(|it| format!(" if {}", it.span().text())).unwrap_or_default()
    }
}

fn spliced(span: &Span, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|edit| edit.range.start);
    crate::rewrite::spliced(span.file().text(), span.range(), &edits)
}
