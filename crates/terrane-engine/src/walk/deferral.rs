//! Leaving a block for a later round, and spreading that along the graph's edges.

use terrane_base::{Diagnostic, Span};
use terrane_config::Repetition;
use terrane_value::{Origin, Origins};

use super::{UnknownKeys, Walk};
use crate::graph::{Kind, Link, NodeId};
use crate::{Cause, Owner};

#[derive(Clone, Debug)]
pub(crate) struct Deferral {
    pub cause: Cause,
    /// What the blocks downstream say that they wait for.
    pub source: String,
    /// Whether a resource is left out by it. If only a module's keys are unknown, the apply still works them out.
    pub withholds: bool,
}

impl Walk<'_> {
    pub fn deferral(&self, node: NodeId) -> Option<&Deferral> {
        self.deferrals[node].get()
    }

    pub fn defer(&self, node: NodeId, deferral: Option<Deferral>) {
        if let Some(deferral) = deferral {
            _ = self.deferrals[node].set(deferral);
        }
    }

    /// A node is deferred if anything that it waits for is.
    pub fn inherited_deferral(&self, node: NodeId) -> Option<Deferral> {
        let deferred =
            || self.graph.nodes[node].edges.iter().filter_map(|edge| Some((edge.link, self.deferral(edge.to)?)));
        // A block shares the cause of its own module call, provider or import.
        let is_exit = matches!(self.graph.nodes[node].kind, Kind::Exit);
        let shares = |link| !is_exit && matches!(link, Link::Containment | Link::Provider | Link::Import);
        let (link, first) = deferred().min_by_key(|(link, _)| !shares(*link))?;
        Some(Deferral {
            cause: if shares(link) { first.cause.clone() } else { Cause::Upstream { on: first.source.clone() } },
            source: first.source.clone(),
            withholds: deferred().any(|(_, deferral)| deferral.withholds),
        })
    }

    pub fn unknown_keys(
        &self,
        node: NodeId,
        owner: Owner,
        repetition: &Repetition,
        origins: &Origins,
        deferral: &mut Option<Deferral>,
    ) -> Result<(), Diagnostic> {
        let (Some(argument), Some(expr)) = (repetition.keyword(), repetition.expr()) else { return Ok(()) };
        self.unknown_argument(node, owner, (argument, expr.span()), origins, deferral)
    }

    /// Defers a node for an argument that is not known, unless that is not allowed or no round could make it known.
    pub fn unknown_argument(
        &self,
        node: NodeId,
        owner: Owner,
        (argument, span): (&str, &Span),
        origins: &Origins,
        deferral: &mut Option<Deferral>,
    ) -> Result<(), Diagnostic> {
        let summary = match owner {
            Owner::Import if argument != "for_each" => format!("Invalid import {argument} argument"),
            _ => format!("Invalid {argument} argument"),
        };
        let name = self.graph.name(node);
        if let Some(Origin::Impure { function, span: call }) =
            origins.iter().find(|it| matches!(it, Origin::Impure { .. }))
        {
            let stable = match &**function {
                "timestamp" => "a `time_static` resource or plantimestamp()",
                "uuid" => "a `random_uuid` resource or uuidv5()",
                _ => "a value that a resource stores",
            };
            return Err(Diagnostic::error("impure-keys", summary)
                .detail(format!(
                    "The `{argument}` of {name} depends on {function}() ({call}), which gives a new result on every \
                     run. No plan can know it, however many rounds are applied.{}",
                    self.explainer().why_unknown(self, node, span)
                ))
                .at(span)
                .label(call, "never known in a plan")
                .help(format!("Use {stable} in its place.")));
        }
        let waits_for: Vec<_> = origins.iter().map(Origin::to_string).collect();
        if self.settings.unknown_keys == UnknownKeys::Refuse {
            let list =
                if waits_for.is_empty() { String::new() } else { format!(" It waits for {}.", waits_for.join(", ")) };
            let chain = self.explainer().why_unknown(self, node, span);
            let is_keyed = matches!(owner, Owner::Resource | Owner::Module(_)) && argument != "enabled";
            let fix = if is_keyed { format!(":\n  terrane fix keys {name}") } else { ".".to_owned() };
            return Err(Diagnostic::error("unknown-keys", summary)
                .detail(format!("The `{argument}` of {name} is not known until other changes are applied.{list}{chain}"))
                .at(span)
                .about(&name)
                .help("Deferral is off. With -defer=true, terrane applies the rest first and plans this in a later round.")
                .help(format!("Or make the keys known at plan time, and keep what is computed in the values{fix}")));
        }
        deferral.get_or_insert_with(|| Deferral {
            cause: Cause::Unknown { argument: argument.to_owned(), owner, at: span.into(), waits_for },
            source: name,
            withholds: false,
        });
        Ok(())
    }
}
