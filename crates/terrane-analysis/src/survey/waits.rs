//! What a first plan would have to wait for, other than keys.
//!
//! Each block is judged by its first instance. An instance that the survey only supposes may not exist, so none counts.

use std::collections::BTreeMap;

use terrane_base::addr::{InstanceKey, ResourceMode};
use terrane_base::{Diagnostics, Span};
use terrane_config::IgnoreChanges;
use terrane_engine::decode::decode_body;
use terrane_engine::graph::{NodeId, ResourceNode};
use terrane_engine::walk::{FIRST_FRAME, FrameId, ModuleScope, Walk, keys};
use terrane_value::{AwaitedFile, FileNeed, Origin, Value};

use crate::Chain;
use crate::edges::{delaying_edge, referred_to};
use crate::trace::foreseen;

pub struct Wait {
    pub cause: WaitCause,
    /// The text to change.
    pub span: Span,
    pub chain: Chain,
}

pub enum WaitCause {
    /// A provider's settings need what only an apply gives.
    Settings { provider: String },
    /// A data source is read during the plan, and looks for the very object that `maker` creates.
    EarlyRead { data: String, maker: String },
    /// The `depends_on` of `call` alone puts off a read whose result is in an argument of `user`.
    DelayedRead { call: String, data: String, user: String },
    /// An argument of `user` has what a function reads from a file that `writer` writes.
    File { function: String, writer: String, user: String },
}

/// An instance that a new environment is sure to have.
struct Instance<'a> {
    resource: &'a ResourceNode<'a>,
    frame: FrameId,
    key: InstanceKey,
    arguments: Value,
}

pub(super) fn find<'a>(walk: &'a Walk<'a>) -> Vec<Wait> {
    let firsts: Vec<_> = walk.graph.resources().filter_map(|resource| instances(walk, resource).next()).collect();
    let mut providers: Vec<_> = firsts.iter().map(|it| it.resource.provider).collect();
    providers.sort_unstable();
    providers.dedup();
    let mut waits: Vec<_> = providers.into_iter().filter_map(|node| unknown_settings(walk, node)).collect();
    waits.extend(firsts.iter().filter_map(|it| early_read(walk, it)));

    let delays = firsts.iter().filter_map(|it| Some((&it.resource.addr, delay_by_module(walk, it)?)));
    let delays: BTreeMap<_, _> = delays.collect();
    // One `depends_on` or call may reach many arguments, and the first stands for all.
    let mut by_place = BTreeMap::new();
    for user in &firsts {
        for origin in user.arguments.origins().iter() {
            let chain = || foreseen::argument(walk, user.resource.node, user.frame, user.key.clone(), origin);
            let name = || user.resource.addr.to_string();
            match origin {
                Origin::File(file) if is_surely_written(walk, file) => {
                    by_place.entry(file.span.clone()).or_insert_with(|| {
                        let (function, writer) = (file.function.to_string(), file.writer.to_string());
                        (WaitCause::File { function, writer, user: name() }, chain())
                    });
                }
                Origin::Attribute { block, .. } if follows_its_arguments(user.resource) => {
                    let Some(Delay { entry, span }) = delays.get(block) else { continue };
                    by_place.entry(span.clone()).or_insert_with(|| {
                        let (call, data) = (walk.graph.name(*entry), block.to_string());
                        (WaitCause::DelayedRead { call, data, user: name() }, chain())
                    });
                }
                _ => {}
            }
        }
    }
    waits.extend(by_place.into_iter().map(|(span, (cause, chain))| Wait { cause, span, chain }));
    waits
}

fn instances<'a>(walk: &'a Walk<'a>, resource: &'a ResourceNode<'a>) -> impl Iterator<Item = Instance<'a>> {
    let frames = walk.each_frame(resource.module).filter(|(_, frame)| frame.pattern.is_none());
    let in_frame = move |frame| {
        let block = resource.config?;
        let scope = ModuleScope::new(walk, resource.module, frame).of_node(resource.node);
        let keys = keys::declared(scope, &block.repetition, &mut Diagnostics::new()).ok()?;
        Some((0..keys.len()).map(move |position| {
            let each = keys.each(position);
            let arguments =
                decode_body(&block.body, &resource.schema.block, &scope.with_each(&each), &mut Diagnostics::new());
            Instance { resource, frame, key: keys.key(position), arguments: arguments.unmarked_deep() }
        }))
    };
    frames.filter_map(move |(frame, _)| in_frame(frame)).flatten()
}

fn unknown_settings(walk: &Walk<'_>, node: NodeId) -> Option<Wait> {
    let provider = walk.graph.provider(node)?;
    let block = provider.config?;
    let scope = walk.scope(node, FIRST_FRAME);
    let origins = decode_body(&block.body, &provider.schema.provider, &scope, &mut Diagnostics::new()).origins();
    if !origins.iter().any(|origin| matches!(origin, Origin::Attribute { .. })) {
        return None;
    }
    let cause = WaitCause::Settings { provider: walk.graph.name(node) };
    Some(Wait { cause, span: block.span.clone(), chain: foreseen::settings(walk, node) })
}

/// Many data sources look nothing up, as a policy document, or look up something else by a resource's name. So the
/// resource must have the same type and provider, and every argument of the data source.
fn early_read<'a>(walk: &'a Walk<'a>, read: &Instance<'a>) -> Option<Wait> {
    let data = read.resource;
    if !is_lookup(read) || !read.arguments.is_wholly_known() || !read.arguments.children().iter().any(is_set) {
        return None;
    }
    if !pending_delays(walk, read).is_empty() {
        return None;
    }
    let upstream = walk.graph.upstream(data.node).filter_map(|node| walk.graph.resource(node));
    let created = upstream.filter(|it| it.is_managed() && it.imports.is_empty());
    let mut alike = created.filter(|it| it.type_name() == data.type_name() && it.provider == data.provider);
    let maker = alike.find(|maker| instances(walk, maker).any(|made| describes(&read.arguments, &made.arguments)))?;
    let cause = WaitCause::EarlyRead { data: data.addr.to_string(), maker: maker.addr.to_string() };
    Some(Wait { cause, span: data.span()?.clone(), chain: foreseen::route(walk, data.node, maker.node) })
}

fn is_lookup(it: &Instance<'_>) -> bool {
    it.resource.mode() == ResourceMode::Data && !it.resource.is_scoped()
}

fn is_set(value: &Value) -> bool {
    if value.ty().is_primitive() { !value.is_null() } else { value.children().iter().any(is_set) }
}

/// Whether all that is set in `query` is the same in `object`.
fn describes(query: &Value, object: &Value) -> bool {
    if query.ty().is_primitive() {
        return query.is_null() || query == object;
    }
    let mut parts = query.steps().filter(|(_, part)| is_set(part));
    parts.all(|(step, part)| object.at(&[step]).is_some_and(|other| describes(part, other)))
}

/// The resources whose creation puts the read off.
fn pending_delays(walk: &Walk<'_>, read: &Instance<'_>) -> Vec<NodeId> {
    let module = read.resource.module;
    let Some(frame) = walk.frame(module, read.frame) else { return Vec::new() };
    let mut delaying = walk.graph.delaying(read.resource.node);
    delaying.retain(|&other| walk.delays(other, module, &frame.addr));
    delaying
}

/// An entry in a module call's `depends_on`.
struct Delay {
    entry: NodeId,
    span: Span,
}

/// Nothing if the read would be put off anyway, or may well need to be: what it waits for has its type, or is behind
/// its arguments.
fn delay_by_module(walk: &Walk<'_>, read: &Instance<'_>) -> Option<Delay> {
    if !is_lookup(read) || !read.arguments.origins().is_empty() {
        return None;
    }
    let data = read.resource;
    let pending = pending_delays(walk, read);
    if pending.is_empty() {
        return None;
    }
    let behind_arguments = referred_to(walk.graph, data.node);
    let mut first = None;
    for other in pending {
        let (holder, edge) = delaying_edge(walk.graph, data.node, other)?;
        let has_its_type = walk.graph.resource(other)?.type_name() == data.type_name();
        if holder == data.node || has_its_type || behind_arguments.contains(&other) {
            return None;
        }
        first.get_or_insert(Delay { entry: holder, span: edge.span.clone()? });
    }
    first
}

/// With `ignore_changes`, an unknown argument may change nothing.
fn follows_its_arguments(resource: &ResourceNode<'_>) -> bool {
    let ignored = resource.config.map(|block| &block.lifecycle.ignore_changes);
    resource.is_managed() && matches!(ignored, Some(IgnoreChanges::Paths(paths)) if paths.is_empty())
}

/// A plan also waits for a file whose path merely has a resource's name in it. If that file is there, it is no fault.
fn is_surely_written(walk: &Walk<'_>, file: &AwaitedFile) -> bool {
    let Some(writer) = walk.graph.block(&file.writer) else { return false };
    file.need == FileNeed::Unmet
        || matches!(&*walk.graph.provider_of(writer).addr.source.type_name, "local" | "archive")
}
