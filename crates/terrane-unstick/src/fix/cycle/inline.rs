//! Reading a security group's inline rules as they are written.

use std::collections::BTreeMap;

use terrane_base::addr::BlockAddr;
use terrane_base::{Diagnostic, Name, Span};
use terrane_config::{Config, IgnoreChanges, Module, Repetition, ResourceBlock};
use terrane_syntax::{Block, Content, Expr, ExprKind};

use crate::fix::declined;
use crate::rewrite::top_level;

const REQUIRED: [&str; 3] = ["protocol", "from_port", "to_port"];
const OPTIONAL: [&str; 6] =
    ["description", "cidr_blocks", "ipv6_cidr_blocks", "prefix_list_ids", "security_groups", "self"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Ingress,
    Egress,
}

impl Direction {
    pub const BOTH: [Self; 2] = [Self::Ingress, Self::Egress];

    pub fn name(self) -> &'static str {
        if self == Self::Ingress { "ingress" } else { "egress" }
    }

    pub fn rule_type(self) -> String {
        format!("aws_vpc_security_group_{}_rule", self.name())
    }
}

pub(super) struct Group<'c> {
    pub module: &'c Module,
    pub block: &'c ResourceBlock,
    /// With its meta-arguments.
    pub content: Content,
}

/// One inline block, or one object of an `ingress = [...]` list.
pub(super) struct Rule {
    /// None is a literal null, and the required ones are there.
    pub arguments: BTreeMap<Name, Expr>,
    pub dynamic: Option<Dynamic>,
    /// Those above and inside it, each on lines of its own.
    pub comments: String,
}

/// How a `dynamic` block repeats.
pub(super) struct Dynamic {
    pub iterator: Name,
    pub for_each: Expr,
}

impl<'c> Group<'c> {
    pub fn read(module: &'c Module, block: &'c ResourceBlock) -> Result<Self, Diagnostic> {
        let written = top_level(block.span.file()).into_iter().find(|it| it.header == block.span);
        let content = match written.as_ref().and_then(|it| it.body.as_native()) {
            Some(content) if block.body.as_native().is_some() => content.clone(),
            _ => return Err(by_hand(&block.span, "An override file changes this group.")),
        };
        if let Repetition::Enabled(expr) = &block.repetition {
            return Err(by_hand(expr.span(), "Its rules would need `enabled` too, which Terraform does not have."));
        }
        Ok(Self { module, block, content })
    }

    /// Its block under every call of its module.
    pub fn addresses(&self, config: &Config) -> Vec<BlockAddr> {
        let calls = config.modules().iter().filter(|(_, module)| module.dir == self.module.dir);
        calls.map(|(path, _)| BlockAddr { module: path.clone(), resource: self.block.addr.clone() }).collect()
    }

    /// The text of a direction's rules, with their comments.
    pub fn spans(&self, direction: Direction) -> Vec<Span> {
        let list = self.content.attribute(direction.name()).map(|list| list.span());
        self.blocks(direction).map(Block::span).chain(list).map(|span| with_comments(&span)).collect()
    }

    fn blocks(&self, direction: Direction) -> impl Iterator<Item = &Block> {
        self.content.blocks.iter().filter(move |block| **block.made_kind() == *direction.name())
    }

    pub fn rules(&self, direction: Direction) -> Result<Vec<Rule>, Diagnostic> {
        let is_ignored = match &self.block.lifecycle.ignore_changes {
            IgnoreChanges::All => true,
            IgnoreChanges::Paths(paths) => {
                paths.iter().filter_map(|path| path.value.first()?.name()).any(|name| **name == *direction.name())
            }
        };
        if is_ignored {
            let reason =
                format!("The group ignores changes to `{}`, and rule resources would enforce them.", direction.name());
            return Err(by_hand(&self.block.span, &reason));
        }
        let mut rules = self.blocks(direction).map(from_block).collect::<Result<Vec<_>, _>>()?;
        if let Some(list) = self.content.attribute(direction.name()) {
            let computed = || by_hand(list.value.span(), "The rules are computed, so each cannot be given a block.");
            for item in list.value.as_list().ok_or_else(computed)? {
                let entries = item.as_map().ok_or_else(computed)?.iter();
                let entries = entries.map(|it| Some((it.key.as_string()?.clone(), it.value.clone())));
                rules.push(Rule::new(item.span(), entries.collect::<Option<_>>().ok_or_else(computed)?, None)?);
            }
            // Those between the objects count too, so all go to the first.
            let comments = comments(&with_comments(&list.span()), rules.iter().flat_map(Rule::copied));
            rules.iter_mut().for_each(|rule| rule.comments.clear());
            if let Some(first) = rules.first_mut() {
                first.comments = comments;
            }
        }
        Ok(rules)
    }
}

fn from_block(block: &Block) -> Result<Rule, Diagnostic> {
    let malformed = || by_hand(&block.header, "This is not a well-formed rule.");
    let mut content = block.body.as_native().ok_or_else(malformed)?;
    let mut dynamic = None;
    if &*block.kind == "dynamic" {
        let iterator = content.expr("iterator").map_or(Some(&**block.made_kind()), Expr::as_keyword);
        let iterator = Name::from(iterator.ok_or_else(malformed)?);
        let for_each = content.expr("for_each").ok_or_else(malformed)?.clone();
        dynamic = Some(Dynamic { iterator, for_each });
        content = content.blocks_of("content").next().and_then(|it| it.body.as_native()).ok_or_else(malformed)?;
    }
    if !content.blocks.is_empty() {
        return Err(malformed());
    }
    let arguments = content.attributes.iter().map(|it| (it.name.clone(), it.value.clone())).collect();
    Rule::new(&with_comments(&block.span()), arguments, dynamic)
}

impl Rule {
    fn new(span: &Span, mut arguments: BTreeMap<Name, Expr>, dynamic: Option<Dynamic>) -> Result<Self, Diagnostic> {
        arguments.retain(|_, expr| {
            !matches!(expr.kind(), ExprKind::Null) && expr.as_string().is_none_or(|it| !it.is_empty())
        });
        if let Some((name, expr)) =
            arguments.iter().find(|(name, _)| !REQUIRED.iter().chain(&OPTIONAL).any(|it| **it == ***name))
        {
            return Err(by_hand(expr.span(), &format!("A rule resource has nothing like `{name}`.")));
        }
        if let Some(name) = REQUIRED.iter().find(|name| !arguments.contains_key(**name)) {
            return Err(by_hand(span, &format!("This rule has no `{name}`.")));
        }
        let mut rule = Self { arguments, dynamic, comments: String::new() };
        rule.comments = comments(span, rule.copied());
        Ok(rule)
    }

    /// The expressions that are copied as they are, with any comment inside them.
    fn copied(&self) -> impl Iterator<Item = &Span> {
        let arguments = self.arguments.values().flat_map(|expr| expr.as_list().unwrap_or(std::slice::from_ref(expr)));
        arguments.chain(self.dynamic.iter().map(|dynamic| &dynamic.for_each)).map(Expr::span)
    }
}

fn by_hand(span: &Span, reason: &str) -> Diagnostic {
    declined("The rules cannot be moved", reason).at(span).help(
        "Move them by hand into `aws_vpc_security_group_ingress_rule` and `_egress_rule` resources. Then, for those \
         that exist:\n  terrane adopt -write",
    )
}

fn is_line_comment(text: &str) -> bool {
    text.starts_with('#') || text.starts_with("//")
}

/// With the comment lines straight above, and a comment that ends its last line.
fn with_comments(span: &Span) -> Span {
    let text = span.file().text();
    let mut range = span.range();
    let mut above = text[..range.start].rsplit('\n');
    if let Some(indent) = above.next().filter(|indent| indent.trim().is_empty()) {
        let mut line_start = range.start - indent.len();
        for line in above.take_while(|line| is_line_comment(line.trim_start())) {
            line_start -= line.len() + 1;
            range.start = line_start + line.len() - line.trim_start().len();
        }
    }
    let rest = text[range.end..].lines().next().unwrap_or_default();
    if is_line_comment(rest.trim_start()) {
        range.end += rest.len();
    }
    Span::new(span.file(), range)
}

/// The comments in `whole` but outside `copied`, where no string is left that could look like one.
fn comments<'a>(whole: &Span, copied: impl Iterator<Item = &'a Span>) -> String {
    let mut holes: Vec<_> = copied.map(Span::range).collect();
    holes.sort_by_key(|range| range.start);
    holes.push(whole.range().end..whole.range().end);
    let mut from = whole.range().start;
    let mut found = String::new();
    for hole in holes {
        let mut gap = whole.file().text().get(from..hole.start).unwrap_or_default();
        while let Some(start) = gap.find(['#', '/']) {
            gap = &gap[start..];
            let end = if gap.starts_with("/*") { gap.find("*/").map(|end| end + 2) } else { gap.find('\n') };
            let (comment, rest) = gap.split_at(end.unwrap_or(gap.len()));
            found.extend([comment.trim_end(), "\n"]);
            gap = rest;
        }
        from = hole.end;
    }
    found
}
