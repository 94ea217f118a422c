//! `moved`, `removed` and `import` blocks.

use terrane_base::addr::{Resource, ResourceMode, Target};
use terrane_base::{Code, Diagnostic, Name};
use terrane_syntax::{Block, Content, Expr, Schema, Step, Traversal};

use super::Decoder;
use super::lifecycle::OTHER_ROOTS;
use crate::{Import, ImportId, ImportTarget, Moved, ProvisionerWhen, Removed, Spanned};

const MOVED: Schema = Schema { required: &["from", "to"], ..Schema::EMPTY };

const REMOVED: Schema = Schema {
    required: &["from"],
    blocks: &[("lifecycle", &[]), ("connection", &[]), ("provisioner", &["type"])],
    ..Schema::EMPTY
};

const REMOVED_LIFECYCLE: Schema = Schema { optional: &["destroy"], ..Schema::EMPTY };
const IMPORT: Schema = Schema { required: &["to"], optional: &["id", "identity", "for_each", "provider"], blocks: &[] };

impl Decoder {
    pub(super) fn moved(&mut self, block: &Block) {
        let content = self.content(&block.body, &MOVED);
        let (Some(from), Some(to)) = (self.target(&content, "from"), self.target(&content, "to")) else { return };
        let mode = |end: &Spanned<Target>| end.value.resource().map(|resource| resource.mode);
        if mode(&from) != mode(&to) || mode(&from) == Some(ResourceMode::Ephemeral) {
            return self.report(
                Diagnostic::error(Code::InvalidMoved, "Invalid \"moved\" addresses")
                    .detail(format!("{} cannot become {}.", from.value, to.value))
                    .at(&block.header)
                    .help("Move a managed resource to a managed resource, or a module to a module."),
            );
        }
        self.module.moved.push(Moved { from, to, span: block.header.clone() });
    }

    pub(super) fn removed(&mut self, block: &Block) {
        let content = self.content(&block.body, &REMOVED);
        let (connection, provisioners) = self.provisioners(&content);
        let destroy = self.removal_destroys(block, &content);
        let Some(from) = self.target(&content, "from") else { return };
        let invalid = |summary: &str, detail: &str| Diagnostic::error(Code::InvalidRemoved, summary).detail(detail);
        let keyed = from.value.module().steps().iter().any(|step| !step.key.is_none());
        if keyed || matches!(from.value, Target::Instance(_)) {
            let error = invalid("Resource instance keys not allowed", "A removed block stands for a whole block.");
            let error = error.at(&from.span).help("Drop the keys. For one instance, use `terrane state rm`.");
            self.report(error.help("Or give that instance a spare name with a `moved` block, and remove that name."));
        } else if from.value.resource().is_some_and(|resource| !resource.is_managed()) {
            let error = invalid("Data source address not allowed", "Only managed resources have objects to remove.");
            self.report(error.at(&from.span).help("Delete this block."));
        }
        for provisioner in &provisioners {
            if provisioner.when != ProvisionerWhen::Destroy || from.value.resource().is_none() {
                let detail = "A removed block can hold provisioners only for the destruction of a resource.";
                let error = invalid("Invalid provisioner block", detail).at(&provisioner.span);
                self.report(error.help("Name a resource in `from`, and set `when = destroy`."));
            }
        }
        self.module.removed.push(Removed { from, destroy, connection, provisioners, span: block.header.clone() });
    }

    fn removal_destroys(&mut self, block: &Block, content: &Content) -> Option<bool> {
        let lifecycle = self.single(content, "lifecycle").map(|it| self.content(&it.body, &REMOVED_LIFECYCLE));
        let destroy = lifecycle.and_then(|lifecycle| self.flag(&lifecycle, "destroy"));
        if destroy.is_none() {
            self.report(
                Diagnostic::warning(Code::RemovedWithoutLifecycle, "Missing lifecycle from the removed block")
                    .detail("The block does not say what becomes of the objects. Terraform destroys them, and OpenTofu leaves them running.")
                    .at(&block.header)
                    .help("Add `lifecycle { destroy = true }` to destroy them, or `false` to leave them running."),
            );
        }
        destroy
    }

    pub(super) fn import(&mut self, block: &Block) {
        let content = self.content(&block.body, &IMPORT);
        let provider = content.expr("provider").and_then(|expr| self.provider_ref(expr));
        let id = match (content.expr("id"), content.expr("identity")) {
            (Some(id), None) => ImportId::Id(id.clone()),
            (None, Some(identity)) => ImportId::Identity(identity.clone()),
            _ => {
                return self.report(
                    Diagnostic::error(Code::InvalidImport, "Invalid import block")
                        .detail("An import block names its object by exactly one of `id` and `identity`.")
                        .at(&block.header)
                        .help("The resource type's documentation gives the form of its id."),
                );
            }
        };
        let Some(expr) = content.expr("to") else { return };
        let to = expr.as_reference().and_then(|traversal| import_target(traversal, expr)).ok_or_else(|| {
            Diagnostic::error(Code::InvalidImport, "Invalid import address")
                .detail("`to` must be the address of a managed resource instance; only its keys can be computed.")
                .at(expr.span())
                .help("Write it like `aws_instance.web` or `module.app[each.key].aws_instance.web[0]`, with no quotes.")
        });
        let Some(to) = self.diagnostics.keep(to) else { return };
        let for_each = content.expr("for_each").cloned();
        self.module.imports.push(Import { to, id, for_each, provider, span: block.header.clone() });
    }

    fn target(&mut self, content: &Content, name: &str) -> Option<Spanned<Target>> {
        self.address(content.expr(name)?)
    }

    pub(super) fn address(&mut self, expr: &Expr) -> Option<Spanned<Target>> {
        let text = self.diagnostics.keep(expr.static_traversal())?.to_string();
        let value = self.diagnostics.keep(text.parse::<Target>().map_err(|error| {
            Diagnostic::error(Code::InvalidAddress, "Invalid address")
                .detail(format!("{error}."))
                .at(expr.span())
                .help("Name a resource or a module call, with no attribute after it.")
        }))?;
        Some(Spanned { value, span: expr.span().clone() })
    }
}

fn import_target(traversal: &Traversal, expr: &Expr) -> Option<ImportTarget> {
    /// A name, its key, and the steps after them.
    fn keyed(steps: &[Step]) -> Option<(Name, Option<Expr>, &[Step])> {
        let (name, rest) = steps.split_first()?;
        let key = rest.first().and_then(Step::index).cloned();
        let rest = &rest[usize::from(key.is_some())..];
        Some((name.attribute()?.clone(), key, rest))
    }
    let mut word = &traversal.root;
    let mut steps = &traversal.steps[..];
    let mut module = Vec::new();
    while &**word == "module" {
        let (call, key, rest) = keyed(steps)?;
        module.push((call, key));
        word = rest.first()?.attribute()?;
        steps = &rest[1..];
    }
    let (name, key, rest) = keyed(steps)?;
    let resource = Resource::new(ResourceMode::Managed, word.clone(), name);
    if !rest.is_empty() || OTHER_ROOTS.contains(&&**word) {
        return None;
    }
    Some(ImportTarget { module, resource, key, span: expr.span().clone() })
}
