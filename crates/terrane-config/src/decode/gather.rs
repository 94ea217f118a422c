//! Collecting the top-level blocks of a module's files, with override files merged into the blocks that they name.

use std::collections::HashMap;

use terrane_base::{Diagnostic, Diagnostics, Name};
use terrane_syntax::{Block, Body, Content, Schema};

use super::Decoder;
use crate::Local;
use crate::load::is_override;

const FILE: Schema = Schema {
    blocks: &[
        ("terraform", &[]),
        ("provider", &["name"]),
        ("variable", &["name"]),
        ("locals", &[]),
        ("output", &["name"]),
        ("module", &["name"]),
        ("resource", &["type", "name"]),
        ("data", &["type", "name"]),
        ("ephemeral", &["type", "name"]),
        ("check", &["name"]),
        ("moved", &[]),
        ("removed", &[]),
        ("import", &[]),
        ("action", &["type", "name"]),
        ("list", &["type", "name"]),
    ],
    ..Schema::EMPTY
};

const LIFECYCLE: Schema = Schema { blocks: &[("lifecycle", &[])], ..Schema::EMPTY };

/// What an override may not set.
const FIXED: Schema = Schema {
    optional: &["depends_on"],
    blocks: &[("validation", &[]), ("precondition", &[]), ("postcondition", &[])],
    ..Schema::EMPTY
};

impl Decoder {
    /// Decodes `terraform` and `locals` blocks, and returns the others.
    pub(super) fn gather(&mut self, files: &[Body]) -> Vec<Block> {
        let (overrides, primary): (Vec<&Body>, _) =
            files.iter().partition(|body| is_override(body.span().file().name()));
        let mut blocks = Vec::new();
        for file in primary {
            blocks.extend(self.file(file, false));
        }
        let mut places: HashMap<_, _> = blocks.iter().enumerate().map(|(at, block)| (identity(block), at)).collect();
        for file in overrides {
            for block in self.file(file, true) {
                let identity = identity(&block);
                match (&*block.kind, places.get(&identity)) {
                    ("moved" | "removed" | "import" | "check", _) => self.report(
                        Diagnostic::error("invalid-override", format!("Cannot override '{}' blocks", block.kind))
                            .detail(format!("An override file cannot hold a {} block.", block.kind))
                            .at(&block.header)
                            .help("Move it to an ordinary file."),
                    ),
                    (kind, Some(&at)) => {
                        if kind == "variable" {
                            let layers = self.variable_layers.entry(block.labels[0].text.clone());
                            layers.or_insert_with(|| vec![blocks[at].clone()]).push(block.clone());
                        }
                        blocks[at].body = self.merged(&blocks[at].body, &block);
                    }
                    // A provider's default configuration exists even when no block declares it.
                    ("provider", None) if identity.len() == 2 => {
                        places.insert(identity, blocks.len());
                        blocks.push(block);
                    }
                    (_, None) => self.report(nothing_to_override(base_name(&block.kind)).at(&block.header)),
                }
            }
        }
        blocks
    }

    fn file(&mut self, file: &Body, overriding: bool) -> Vec<Block> {
        let mut blocks = self.content(file, &FILE).blocks;
        let settings: Vec<_> = blocks.extract_if(.., |block| &*block.kind == "terraform").collect();
        self.settings(&settings, overriding);
        for block in blocks.extract_if(.., |block| &*block.kind == "locals") {
            self.locals(&block, overriding);
        }
        blocks
    }

    fn locals(&mut self, block: &Block, overriding: bool) {
        for attribute in block.body.just_attributes(&mut self.diagnostics) {
            let label = terrane_syntax::BlockLabel { text: attribute.name.clone(), span: attribute.name_span.clone() };
            let name = self.identifier(&label, "local value name");
            let span = attribute.span();
            let local = Local { name: name.clone(), expr: attribute.value, span: span.clone() };
            match (self.module.locals.insert(name.clone(), local), overriding) {
                (Some(first), false) => {
                    self.duplicate("Duplicate local value definition", &format!("local.{name}"), &span, &first.span);
                }
                (None, true) => self.report(nothing_to_override("base local value definition").at(&span)),
                _ => {}
            }
        }
    }

    /// Mistakes in the bodies' form are left for the reading of the result to report.
    fn merged(&mut self, base: &Body, block: &Block) -> Body {
        let lifecycle = |body: &Body| body.partial_content(&LIFECYCLE, &mut Diagnostics::new()).0.blocks.pop();
        let (old, new) = (lifecycle(base), lifecycle(&block.body));
        let own_level = matches!(&*block.kind, "variable" | "output");
        for (body, holds_conditions) in
            [(&block.body, own_level)].into_iter().chain(new.iter().map(|it| (&it.body, true)))
        {
            let fixed = body.partial_content(&FIXED, &mut Diagnostics::new()).0;
            let listed = fixed.attributes.iter().filter(|it| it.value.as_list().is_some_and(|list| !list.is_empty()));
            let blocks = fixed.blocks.iter().filter(|_| holds_conditions).map(|it| (&it.kind, &it.header));
            for (name, span) in listed.map(|it| (&it.name, &it.name_span)).chain(blocks) {
                self.report(
                    Diagnostic::error("invalid-override", "Unsupported override")
                        .detail(format!("An override file cannot set `{name}`."))
                        .at(span)
                        .help("Set it in the original block."),
                );
            }
        }
        let merged = base.overridden_by(&without(&block.body, &["depends_on"]));
        // Unlike other nested blocks, `lifecycle` merges argument by argument.
        let Some(new) = new else { return merged };
        let old = old.map_or_else(|| Body::empty(new.header.clone()), |old| old.body);
        let both = Block { body: old.overridden_by(&self.effective(&old, &new.body)), ..new.clone() };
        merged.overridden_by(&Body::new(Content { attributes: Vec::new(), blocks: vec![both] }, new.header))
    }

    /// An overriding `lifecycle` without what the peers pass over in it (case `language/override_lifecycle`).
    fn effective(&mut self, old: &Body, new: &Body) -> Body {
        let read = |body: &Body| {
            let lists = Schema { optional: &["ignore_changes", "replace_triggered_by"], ..Schema::EMPTY };
            body.partial_content(&lists, &mut Diagnostics::new()).0
        };
        let (old, given) = (read(old), read(new));
        if let Some(triggers) = given.attribute("replace_triggered_by") {
            self.report(
                Diagnostic::warning("ineffective-override", "Ineffective override")
                    .detail(
                        "`replace_triggered_by` has no effect in an override file, here as in Terraform and OpenTofu.",
                    )
                    .at(&triggers.name_span)
                    .help("Set it in the original block."),
            );
        }
        let keeps_ignored = old.expr("ignore_changes").is_some_and(|it| it.as_keyword() == Some("all"))
            || given.expr("ignore_changes").is_some_and(|it| it.as_list().is_some_and(<[_]>::is_empty));
        without(
            new,
            if keeps_ignored { &["ignore_changes", "replace_triggered_by"] } else { &["replace_triggered_by"] },
        )
    }
}

fn without(body: &Body, arguments: &'static [&'static str]) -> Body {
    body.partial_content(&Schema { optional: arguments, ..Schema::EMPTY }, &mut Diagnostics::new()).1
}

/// What an override must share with its base: the type, the labels and a provider's alias.
fn identity(block: &Block) -> Vec<Name> {
    let mut parts: Vec<_> =
        [&block.kind].into_iter().chain(block.labels.iter().map(|label| &label.text)).cloned().collect();
    if &*block.kind == "provider" {
        let schema = Schema { optional: &["alias"], ..Schema::EMPTY };
        let (content, _) = block.body.partial_content(&schema, &mut Diagnostics::new());
        parts.extend(content.expr("alias").and_then(|alias| alias.as_string().cloned()));
    }
    parts
}

fn base_name(kind: &str) -> &str {
    match kind {
        "variable" => "base variable declaration",
        "output" => "base output definition",
        "provider" => "base provider configuration",
        "module" => "module call",
        "data" => "data resource",
        "ephemeral" => "ephemeral resource",
        other => other,
    }
}

fn nothing_to_override(what: &str) -> Diagnostic {
    Diagnostic::error("invalid-override", format!("Missing {what} to override"))
        .detail("An override file can only change what an ordinary file of the same module declares.")
        .help("Check the name, or move the declaration to an ordinary file.")
}
