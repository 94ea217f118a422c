//! Which files a plan must not read yet, because a change that the reader waits for may write them.
//!
//! Nothing says what a change writes, so this goes by signs, which `docs/rounds.md` lists. A mistyped path beside an
//! ordinary reference shows none, and is still an error in the plan.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use index_vec::IndexVec;
use rustc_hash::FxHashSet;
use terrane_base::addr::BlockAddr;
use terrane_base::{Code, Diagnostic, Span};
use terrane_config::ProvisionerWhen;
use terrane_eval::functions::locate;
use terrane_eval::{FileRead, PendingFiles};

use super::{ModuleScope, Purpose, Walk};
use crate::graph::{Edge, Graph, Kind, Link, NodeId, ResourceNode};

/// No longer text is taken for a path.
const LONGEST_PATH: usize = 1024;

pub(crate) struct Files {
    /// For each resource, every text in its objects, read as a path.
    mentioned: IndexVec<NodeId, OnceLock<BTreeSet<PathBuf>>>,
    is_any_awaited: AtomicBool,
}

impl Files {
    pub(super) fn new(graph: &Graph<'_>) -> Self {
        Self { mentioned: graph.per_node(), is_any_awaited: AtomicBool::new(false) }
    }

    pub fn is_any_awaited(&self) -> bool {
        self.is_any_awaited.load(Ordering::Relaxed)
    }
}

impl PendingFiles for ModuleScope<'_> {
    fn writer(&self, read: &FileRead<'_>) -> Option<BlockAddr> {
        let (walk, node) = (self.walk, self.node?);
        let instance = self.instance();
        let is_validation = walk.purpose() == Purpose::Validate;
        let is_pending = |&other: &NodeId| {
            is_validation || walk.delays(other, self.module, &instance) || walk.deferral(other).is_some()
        };
        let pending = walk.graph.upstream(node).filter(is_pending);
        let pending: Vec<_> = pending.filter_map(|other| walk.graph.resource(other)).collect();
        if pending.is_empty() {
            return None;
        }
        let search = Search { walk, node, pending, path: locate(walk.engine.root_dir.path(), read.path)? };
        let mut writer = search.for_missing_file(read.is_optional);
        // A validation knows no changes, so it reads every file that is there.
        if writer.is_none() && !is_validation {
            writer = search
                .by_object()
                .or_else(|| search.by_own_depends_on())
                .or_else(|| search.by_reference(read.argument));
        }
        let writer = writer?.addr.clone();
        walk.files.is_any_awaited.store(true, Ordering::Relaxed);
        if is_validation && !read.is_optional {
            let warning = Diagnostic::warning(Code::FileAwaited, "A file does not exist yet")
                .detail(format!("A plan waits for it while {writer}, which may write it, has a change to make."))
                .help("If nothing writes it, correct the path.");
            walk.note(warning.at(read.argument));
        }
        Some(writer)
    }
}

struct Search<'w> {
    walk: &'w Walk<'w>,
    /// The reader.
    node: NodeId,
    /// The resources that it waits for and that are about to change.
    pending: Vec<&'w ResourceNode<'w>>,
    path: PathBuf,
}

impl<'w> Search<'w> {
    fn for_missing_file(&self, is_optional: bool) -> Option<&'w ResourceNode<'w>> {
        if self.path.exists() {
            return None;
        }
        let graph = self.walk.graph;
        let entries = graph.outwards(graph.nodes[self.node].module).map(|module| module.entry);
        let edges = std::iter::once(self.node).chain(entries).flat_map(|holder| &graph.nodes[holder].edges);
        let named = edges.filter(|edge| edge.link == Link::DependsOn);
        let named: FxHashSet<_> = named.flat_map(|edge| graph.upstream(edge.to).chain([edge.to])).collect();
        self.pending.iter().copied().find(|it| can_write_files(graph, it) || (!is_optional && named.contains(&it.node)))
    }

    /// A build step that the reader itself names. What its commands write, nobody can tell.
    fn by_own_depends_on(&self) -> Option<&'w ResourceNode<'w>> {
        // An output that the plan knows keeps its value, as in the peers.
        let reader = self.walk.graph.resource(self.node)?;
        let edges = &self.walk.graph.nodes[reader.node].edges;
        let is_named = |node| edges.iter().any(|edge| edge.link == Link::DependsOn && edge.to == node);
        self.pending.iter().copied().find(|it| runs_commands(it) && is_named(it.node))
    }

    fn by_object(&self) -> Option<&'w ResourceNode<'w>> {
        let mut writers = self.pending.iter().copied().filter(|it| can_write_files(self.walk.graph, it));
        // Any text reads as a path in the root's own directory.
        let root = locate(self.walk.engine.root_dir.path(), ".")?;
        let may_hold_it = |mentioned: &PathBuf| mentioned.starts_with(&self.path) && !root.starts_with(&self.path);
        writers.find(|it| self.mentioned_by(it).range(self.path.clone()..).next().is_some_and(may_hold_it))
    }

    /// Follows the references in the path's expression through locals, variables and outputs.
    fn by_reference(&self, argument: &Span) -> Option<&'w ResourceNode<'w>> {
        let graph = self.walk.graph;
        let is_in_argument = |edge: &&Edge| edge.span.as_ref().is_some_and(|span| argument.contains(span));
        let first = graph.nodes[self.node].edges.iter().filter(is_in_argument);
        let mut unvisited: Vec<_> = first.map(|edge| (edge.to, Certainty::Certain)).collect();
        let mut seen = FxHashSet::default();
        while let Some((node, mut certainty)) = unvisited.pop() {
            if !seen.insert((node, certainty)) {
                continue;
            }
            if graph.resource(node).is_some() {
                let found = self.pending.iter().copied().find(|it| it.node == node);
                if found.is_some_and(|it| certainty == Certainty::Certain || self.shares_a_part_with(it)) {
                    return found;
                }
                continue;
            }
            let mut values = self.walk.each_frame(graph.nodes[node].module).map(|(id, _)| self.walk.value(node, id));
            if !values.next().flatten().is_some_and(|value| value.ty().is_primitive()) {
                certainty = Certainty::Possible;
            }
            let is_exit = matches!(graph.nodes[node].kind, Kind::Exit);
            let onward = graph.nodes[node].edges.iter().filter(|edge| is_exit || edge.link == Link::Reference);
            unvisited.extend(onward.map(|edge| (edge.to, certainty)));
        }
        None
    }

    /// Whether the resource's objects have the path, a directory on it, or the name of one of its parts.
    fn shares_a_part_with(&self, resource: &ResourceNode<'_>) -> bool {
        let mentioned = self.mentioned_by(resource);
        let Some(root) = locate(self.walk.engine.root_dir.path(), ".") else { return false };
        let is_mentioned = |part: &Path| {
            let mut names = part.file_name().into_iter().chain(part.file_stem());
            mentioned.contains(part) || names.any(|name| mentioned.contains(&root.join(name)))
        };
        self.path.ancestors().take_while(|part| !root.starts_with(part)).any(is_mentioned)
    }

    fn mentioned_by(&self, resource: &ResourceNode<'_>) -> &'w BTreeSet<PathBuf> {
        let walk = self.walk;
        walk.files.mentioned[resource.node].get_or_init(|| {
            let mut paths = BTreeSet::new();
            for value in walk.each_frame(resource.module).filter_map(|(id, _)| walk.value(resource.node, id)) {
                value.walk(|_, part| {
                    let text = part.as_str().filter(|text| text.len() <= LONGEST_PATH);
                    paths.extend(text.and_then(|text| locate(walk.engine.root_dir.path(), text)));
                    true
                });
            }
            paths
        })
    }
}

/// Whether a value that is referred to went into the path. Behind a collection, it may belong to another element.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Certainty {
    Certain,
    Possible,
}

fn can_write_files(graph: &Graph<'_>, resource: &ResourceNode<'_>) -> bool {
    let provider = &graph.provider_of(resource).addr.source.type_name;
    matches!(&**provider, "local" | "archive" | "external" | "shell") || runs_commands(resource)
}

fn runs_commands(resource: &ResourceNode<'_>) -> bool {
    resource.provisioners(ProvisionerWhen::Create).any(|provisioner| &*provisioner.type_name == "local-exec")
}
