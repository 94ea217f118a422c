//! Writing one inline rule as rule resources, each of which has one source.
//!
//! A rule can repeat in three ways: with its group's `count` or `for_each`, as a `dynamic` block, and over a computed
//! list of sources. The first or the last alone becomes the resource's own `count` or `for_each`. Anything else becomes
//! nested `for` expressions, in which the names that the rule used are replaced by their variables.

use std::fmt::Write;

use terrane_base::addr::Resource;
use terrane_config::Repetition;
use terrane_eval::references;
use terrane_syntax::{Expr, ExprKind};

use super::inline::{Direction, Dynamic, Group, Rule};
use super::names::{self, Names};
use crate::rewrite::Edit;

const REFERENCED: &str = "referenced_security_group_id";

/// One kind of source that a rule can have.
struct SourceKind {
    /// The inline rule's list of them.
    list: &'static str,
    /// The rule resource's argument that takes one.
    argument: &'static str,
    /// What they are called in a resource's name, where nothing better is known.
    word: &'static str,
}

const SOURCES: [SourceKind; 4] = [
    SourceKind { list: "security_groups", argument: REFERENCED, word: "groups" },
    SourceKind { list: "cidr_blocks", argument: "cidr_ipv4", word: "cidrs" },
    SourceKind { list: "ipv6_cidr_blocks", argument: "cidr_ipv6", word: "ipv6_cidrs" },
    SourceKind { list: "prefix_list_ids", argument: "prefix_list_id", word: "prefix_lists" },
];

const PROTOCOLS_WITH_PORTS: [&str; 8] = ["tcp", "udp", "icmp", "icmpv6", "6", "17", "1", "58"];

/// What tells the instances of a repeated rule apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Keying {
    /// Ports and addresses, which stay when a list is reordered. Ids never serve, since a new group's is unknown.
    Content,
    /// For where those are unknown or sensitive.
    Position,
}

#[derive(Clone, Copy)]
enum Source<'a> {
    One(&'a Expr),
    List(&'a Expr),
    Own,
    /// The group itself, if this is true.
    OwnIf(&'a Expr),
}

pub(super) struct Writer<'a> {
    pub group: &'a Group<'a>,
    pub direction: Direction,
    pub rule: &'a Rule,
    pub keying: Keying,
}

/// One resource in the making.
struct Draft<'a> {
    writer: &'a Writer<'a>,
    source: Source<'a>,
    /// The argument that takes the source.
    argument: &'static str,
    is_nested: bool,
}

/// An argument, and whether its value depends on the variables of nested loops.
struct Line {
    name: &'static str,
    value: String,
    varies: bool,
}

impl Writer<'_> {
    /// Each new resource and its text. The first has the rule's comments.
    pub fn resources(&self, names: &mut Names) -> Vec<(Resource, String)> {
        let mut resources = Vec::new();
        let mut add = |source: Source<'_>, argument, peer: &str| {
            let resource = names.fresh(self.group, self.direction, peer, &self.rule.arguments["from_port"]);
            let is_repeated = self.group.block.repetition.expr().is_some();
            let is_nested =
                self.rule.dynamic.is_some() || (is_repeated && matches!(source, Source::List(_) | Source::OwnIf(_)));
            let body = Draft { writer: self, source, argument, is_nested }.body();
            let above = if resources.is_empty() { &*self.rule.comments } else { "" };
            let text = format!("{above}resource \"{}\" \"{}\" {{\n{body}}}\n", resource.type_name, resource.name);
            resources.push((resource, text.replace("\r\n", "\n")));
        };
        for SourceKind { list, argument, word } in SOURCES {
            let Some(list) = self.rule.arguments.get(list) else { continue };
            let peer = |expr| names::peer(expr).unwrap_or_else(|| word.to_owned());
            match list.as_list() {
                Some(items) => items.iter().for_each(|item| add(Source::One(item), argument, &peer(item))),
                None => add(Source::List(list), argument, &peer(list)),
            }
        }
        if let Some(own) = self.rule.arguments.get("self") {
            match own.kind() {
                ExprKind::Bool(false) => {}
                ExprKind::Bool(true) => add(Source::Own, REFERENCED, "self"),
                _ => add(Source::OwnIf(own), REFERENCED, "self"),
            }
        }
        resources
    }
}

impl Draft<'_> {
    fn body(&self) -> String {
        let (repetition, source) = if self.is_nested { (None, self.nested_source()) } else { self.plain_repetition() };
        let mut lines = self.lines(source);
        let repetition = if self.is_nested { Some(self.nested_repetition(&mut lines)) } else { repetition };
        let provider = self.writer.group.content.expr("provider").map(|it| format!("provider = {}", it.span().text()));
        let head: String = repetition.into_iter().chain(provider).map(|line| line + "\n").collect();
        let gap = if head.is_empty() { "" } else { "\n" };
        lines.iter().fold(head + gap, |text, line| format!("{text}{} = {}\n", line.name, line.value))
    }

    fn lines(&self, source: Line) -> Vec<Line> {
        let Writer { group, rule, .. } = self.writer;
        let copy = |name, expr: &Expr| Line { name, value: self.text(expr), varies: self.varies(expr) };
        let mut lines = vec![self.own_id("security_group_id")];
        lines.extend(group.content.expr("region").map(|region| copy("region", region)));
        lines.extend(rule.arguments.get("description").map(|description| copy("description", description)));
        lines.push(source);

        let protocol = &rule.arguments["protocol"];
        let literal = protocol.as_string().map(|text| text.to_lowercase());
        let literal = literal.or_else(|| protocol.span().text().parse::<i16>().ok().map(|number| number.to_string()));
        let ports = ["from_port", "to_port"].map(|name| copy(name, &rule.arguments[name]));
        // An inline rule gives ports of 0 for a protocol that has none, where a rule resource must give none.
        match literal {
            Some(name) => {
                let value = terrane_base::quote(if name == "all" { "-1" } else { &name });
                lines.push(Line { name: "ip_protocol", value, varies: false });
                if PROTOCOLS_WITH_PORTS.contains(&&*name) {
                    lines.extend(ports);
                }
            }
            None => {
                let protocol = copy("ip_protocol", protocol);
                let is_all = format!("contains([\"-1\", \"all\"], lower({}))", protocol.value);
                let guarded = ports.map(|port| Line {
                    value: format!("{is_all} ? null : {}", port.value),
                    varies: port.varies || protocol.varies,
                    ..port
                });
                lines.extend([protocol].into_iter().chain(guarded));
            }
        }
        lines
    }

    fn own_id(&self, name: &'static str) -> Line {
        let block = self.writer.group.block;
        let key = match block.repetition {
            Repetition::Single | Repetition::Enabled(_) => String::new(),
            _ if self.is_nested => format!("[{}]", self.variable("group_key")),
            Repetition::Count(_) => "[count.index]".to_owned(),
            Repetition::ForEach(_) => "[each.key]".to_owned(),
        };
        Line { name, value: format!("{}{key}.id", block.addr), varies: self.is_nested && !key.is_empty() }
    }

    fn is_keyed_by_source(&self) -> bool {
        self.writer.keying == Keying::Content && self.argument.starts_with("cidr")
    }

    /// The `count` or `for_each` line, if any, and the source.
    fn plain_repetition(&self) -> (Option<String>, Line) {
        let line = |value| Line { name: self.argument, value, varies: false };
        let repetition = &self.writer.group.block.repetition;
        let groups =
            repetition.keyword().zip(repetition.expr()).map(|(word, expr)| format!("{word} = {}", self.text(expr)));
        match self.source {
            Source::One(expr) => (groups, line(self.text(expr))),
            Source::Own => (groups, self.own_id(self.argument)),
            Source::OwnIf(expr) => {
                (Some(format!("count = {} ? 1 : 0", self.or_if_null(expr, "false"))), self.own_id(self.argument))
            }
            Source::List(expr) if self.is_keyed_by_source() => {
                (Some(format!("for_each = toset({})", self.or_if_null(expr, "[]"))), line("each.value".to_owned()))
            }
            Source::List(expr) => {
                let list = self.or_if_null(expr, "[]");
                (Some(format!("count = length({list})")), line(format!("tolist({list})[count.index]")))
            }
        }
    }

    fn nested_source(&self) -> Line {
        match self.source {
            Source::One(expr) => Line { name: self.argument, value: self.text(expr), varies: self.varies(expr) },
            Source::Own | Source::OwnIf(_) => self.own_id(self.argument),
            Source::List(_) => Line { name: self.argument, value: self.variable("source"), varies: true },
        }
    }

    /// The `for_each` line. It takes over the values that vary, and leaves `each.value.NAME` in their places.
    fn nested_repetition(&self, lines: &mut [Line]) -> String {
        let (loops, mut key) = self.loops();
        key.dedup();
        let key = match &key[..] {
            [only] => only.clone(),
            parts => format!("\"${{{}}}\"", parts.join("}/${")),
        };
        let mut object = format!("key = {key}\n");
        for line in lines.iter_mut().filter(|line| line.varies) {
            let value = std::mem::replace(&mut line.value, format!("each.value.{}", line.name));
            _ = writeln!(object, "{} = {value}", line.name);
        }
        let filter = match self.source {
            Source::OwnIf(expr) => format!(" if {}", self.or_if_null(expr, "false")),
            _ => String::new(),
        };
        let innermost_first = loops.iter().rev();
        let list = innermost_first
            .fold(format!("{{\n{object}}}{filter}"), |inner, head| format!("[\nfor {head} : {inner}\n]"));
        let list = if loops.len() > 1 { format!("flatten({list})") } else { list };
        format!("for_each = {{\nfor rule in {list} : rule.key => rule\n}}")
    }

    /// The heads of the nested loops, outermost first, and the parts of an instance's key.
    fn loops(&self) -> (Vec<String>, Vec<String>) {
        let Writer { group, rule, keying, .. } = self.writer;
        let [group_key, group_value, rule_key, rule_value, index, source] =
            ["group_key", "group", "rule_key", "rule", "index", "source"].map(|name| self.variable(name));
        let mut loops = Vec::from_iter(match &group.block.repetition {
            Repetition::Count(count) => Some(format!("{group_key} in range({})", self.text(count))),
            Repetition::ForEach(groups) => Some(format!("{group_key}, {group_value} in {}", self.text(groups))),
            Repetition::Single | Repetition::Enabled(_) => None,
        });
        let mut key = if loops.is_empty() { Vec::new() } else { vec![group_key] };
        if let Some(Dynamic { iterator, for_each: rules }) = &rule.dynamic {
            let uses = |expr: &Expr, part: Option<&str>| {
                let mut used = references(expr).traversals.into_iter().filter(|it| it.root == *iterator);
                used.any(|it| part.is_none_or(|part| it.attribute(0).is_some_and(|name| **name == *part)))
            };
            let needs_keys = rule.arguments.values().any(|expr| uses(expr, Some("key")));
            let (one, source_varies) = match self.source {
                Source::One(expr) => (Some(expr), uses(expr, None)),
                Source::List(expr) | Source::OwnIf(expr) => (None, uses(expr, None)),
                Source::Own => (None, false),
            };
            let ports = ["protocol", "from_port", "to_port"].map(|name| &rule.arguments[name]);
            let content: Vec<_> =
                ports.into_iter().chain(one).filter(|it| uses(it, None)).map(|it| self.text(it)).collect();
            let is_told_apart = if source_varies { self.is_keyed_by_source() } else { !content.is_empty() };
            let is_by_content = *keying == Keying::Content && is_told_apart;
            let rules = self.text(rules);
            loops.push(match keying {
                _ if needs_keys => format!("{rule_key}, {rule_value} in {rules}"),
                _ if is_by_content => format!("{rule_value} in {rules}"),
                Keying::Content => format!("{rule_key}, {rule_value} in {rules}"),
                // The keys of a set are its elements, which may be objects or unknown.
                Keying::Position => format!("{rule_key}, {rule_value} in [for {rule_value} in {rules} : {rule_value}]"),
            });
            key.extend(if is_by_content { content } else { vec![rule_key] });
        }
        if let Source::List(list) = self.source {
            let list = self.or_if_null(list, "[]");
            let is_keyed = self.is_keyed_by_source();
            loops.push(if is_keyed {
                format!("{source} in toset({list})")
            } else {
                format!("{index}, {source} in tolist({list})")
            });
            key.push(if is_keyed { source } else { index });
        }
        (loops, key)
    }

    /// A loop's variable, by a name that no `for` expression of the group hides.
    fn variable(&self, name: &str) -> String {
        let text = self.writer.group.block.extent.text();
        let words: Vec<_> =
            text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|it| !it.is_empty()).collect();
        let mut name = name.to_owned();
        while words.windows(2).any(|pair| *pair == ["for", &name] || *pair == [&name, "in"]) {
            name.insert_str(0, "outer_");
        }
        name
    }

    /// The references that nested loops take over, each as its place in the text and the variable for it.
    fn replacements(&self, expr: &Expr) -> Vec<Edit> {
        if !self.is_nested {
            return Vec::new();
        }
        let iterator = self.writer.rule.dynamic.as_ref().map(|dynamic| &dynamic.iterator);
        let start = expr.span().range().start;
        let replacement = |reference: &terrane_eval::Reference| {
            let variable = match (&*reference.root, &**reference.attribute(0)?) {
                (_, "key") if Some(&reference.root) == iterator => "rule_key",
                (_, "value") if Some(&reference.root) == iterator => "rule",
                ("each", "key") | ("count", "index") => "group_key",
                ("each", "value") => "group",
                _ => return None,
            };
            let range = reference.span_through(1).range();
            Some(Edit::new(range.start - start..range.end - start, self.variable(variable)))
        };
        let mut found: Vec<_> = references(expr).traversals.iter().filter_map(replacement).collect();
        found.sort_by_key(|edit| edit.range.start);
        found
    }

    fn varies(&self, expr: &Expr) -> bool {
        !self.replacements(expr).is_empty()
    }

    fn text(&self, expr: &Expr) -> String {
        let mut text = expr.span().text().to_owned();
        for edit in self.replacements(expr).into_iter().rev() {
            text.replace_range(edit.range, &edit.text);
        }
        text
    }

    /// The expression, with a fallback unless it plainly cannot be null. An inline rule takes null for "none".
    fn or_if_null(&self, expr: &Expr, fallback: &str) -> String {
        let text = self.text(expr);
        let is_safe = match expr.kind() {
            ExprKind::For(_) => true,
            ExprKind::Call(call) => {
                !matches!(&*call.name, "lookup" | "try" | "element" | "one") && !text.contains("null")
            }
            ExprKind::Reference(reference) if &*reference.root == "var" && reference.steps.len() == 1 => {
                let variable = reference.attribute(0).and_then(|name| self.writer.group.module.variables.get(name));
                variable.is_some_and(|it| it.default.as_ref().is_none_or(|default| !default.value.is_null()))
            }
            ExprKind::Reference(_) => text.contains("[*]"),
            _ => false,
        };
        if is_safe { text } else { format!("coalesce({text}, {fallback})") }
    }
}
