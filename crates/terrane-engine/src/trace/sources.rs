//! What an argument reads that can change while the configuration and the variables stay as they are.

use terrane_base::addr::InstanceKey;
use terrane_base::{Name, Span};
use terrane_value::{Path, Value};

use super::arguments::arguments;
use super::changes::changed_parts;
use super::focus::{Step, path_of};
use super::values::{Instance, select};
use super::{Interest, Site, Tracer};
use crate::graph::NodeId;
use crate::walk::Subject;

pub(crate) enum Source {
    /// A call that looks outside the configuration, with its first argument if that can be had.
    Call {
        function: Name,
        argument: Option<Value>,
        span: Span,
    },
    WorkingDirectory(Span),
    /// A part of the objects of a resource block, in one instance of its module. No key stands for any.
    Object {
        node: NodeId,
        frame: usize,
        key: Option<InstanceKey>,
        path: Path,
    },
}

impl<'a> Subject<'_, 'a> {
    /// The sources of one part of the instance's arguments.
    pub fn sources(&self, path: &Path) -> Vec<Source> {
        self.sources_by(path, |tracer| {
            let block = self.resource.config?;
            let instance = Some((&block.repetition, self.addr.instance.key.clone()));
            let site = Site { each: self.at.each.clone(), instance, ..tracer.site(self.at.module, self.at.frame) };
            Some(Instance {
                node: self.node,
                resource: self.walk.graph.resource(self.node)?,
                block,
                addr: self.addr.instance.clone(),
                site,
            })
        })
    }

    /// The same, whatever the instance's key is.
    pub fn sources_in_any_instance(&self, path: &Path) -> Vec<Source> {
        self.sources_by(path, |tracer| tracer.instance(self.node, self.at.frame, InstanceKey::None))
    }

    fn sources_by(&self, path: &Path, instance: impl FnOnce(&Tracer<'_, 'a>) -> Option<Instance<'a>>) -> Vec<Source> {
        let mut tracer = Tracer::new(self.walk, None);
        if let Some(it) = instance(&tracer) {
            tracer.follow_arguments(&it.addr, &it, &path.iter().map(Step::from).collect::<Vec<_>>(), &Interest::Given);
        }
        tracer.sources.take()
    }

    /// The sources of the configuration of the instance's provider.
    pub fn provider_sources(&self) -> Vec<Source> {
        let (graph, mut tracer) = (self.walk.graph, Tracer::new(self.walk, None));
        let Some(provider) = graph.provider(self.resource.provider) else { return Vec::new() };
        let site = tracer.site(graph.nodes[self.resource.provider].module, 0);
        for argument in provider.config.iter().flat_map(|block| arguments(&block.body, &provider.schema.provider, &[]))
        {
            let slice = tracer.slice(&site, &argument.expr, &argument.bound, &[], &Interest::Given);
            tracer.uses(&provider.addr, &site, slice.uses, &Interest::Given);
        }
        tracer.sources.take()
    }
}

impl Tracer<'_, '_> {
    pub(super) fn note_object(&self, node: NodeId, frame: usize, focus: &[Step]) {
        let Some(block) = self.walk.graph.resource(node).and_then(|resource| resource.config) else { return };
        let (selector, focus) = select(&block.repetition, focus);
        let key = match selector {
            Step::Name(name) => Some(InstanceKey::Str(name.clone())),
            Step::Index(index) => i64::try_from(*index).ok().map(InstanceKey::Int),
            _ => None,
        };
        self.sources.borrow_mut().push(Source::Object { node, frame, key, path: path_of(focus) });
    }
}

/// The smallest parts in which two values differ, none of them inside a secret.
pub(crate) fn changed_paths(before: &Value, after: &Value) -> Vec<Path> {
    let mut foci = Vec::new();
    changed_parts(before, after, &mut Vec::new(), &mut foci);
    foci.iter().map(|focus| path_of(focus)).collect()
}
