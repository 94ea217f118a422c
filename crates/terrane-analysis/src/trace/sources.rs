//! What an argument reads that can change while the configuration and the variables stay as they are.

use terrane_base::Span;
use terrane_base::addr::InstanceKey;
use terrane_value::Path;

use super::arguments::arguments;
use super::focus::{Step, path_of};
use super::values::{Instance, select};
use super::{Interest, Site, Tracer, trace_unknown};
use terrane_engine::graph::NodeId;
use terrane_engine::walk::{Explainer, FIRST_FRAME, FrameId, Source, Subject, Walk};

/// Answers the core's questions by tracing.
pub(crate) struct Tracing;

impl Explainer for Tracing {
    fn why_unknown(&self, walk: &Walk<'_>, node: NodeId, span: &Span) -> String {
        trace_unknown(walk, node, span).to_string()
    }

    fn sources(&self, subject: &Subject<'_>, path: &Path) -> Vec<Source> {
        let tracer = Tracer::new(subject.walk, None);
        let resource = subject.resource;
        let Some(block) = resource.config else { return Vec::new() };
        let addr = subject.addr.instance.clone();
        let site = Site {
            each: subject.scope.each.clone(),
            instance: Some((&block.repetition, addr.key.clone())),
            ..tracer.site(subject.scope.module, subject.scope.frame)
        };
        tracer.sources_of(&Instance { node: subject.resource.node, resource, block, addr, site }, path)
    }

    fn provider_sources(&self, subject: &Subject<'_>) -> Vec<Source> {
        let graph = subject.walk.graph;
        let provider = graph.provider_of(subject.resource);
        let mut tracer = Tracer::new(subject.walk, None);
        let site = tracer.site(graph.nodes[subject.resource.provider].module, FIRST_FRAME);
        for argument in provider.config.iter().flat_map(|block| arguments(&block.body, &provider.schema.provider, &[]))
        {
            let slice = tracer.slice(&site, &argument.expr, &argument.bound, &[], &Interest::Given);
            tracer.uses(&provider.addr, &site, slice.uses, &Interest::Given);
        }
        tracer.sources.take()
    }
}

/// The sources of one part of a block's arguments, whatever the instance's key is.
pub(crate) fn sources_in_any_instance(subject: &Subject<'_>, path: &Path) -> Vec<Source> {
    let tracer = Tracer::new(subject.walk, None);
    match tracer.instance(subject.resource.node, subject.scope.frame, InstanceKey::None) {
        Some(instance) => tracer.sources_of(&instance, path),
        None => Vec::new(),
    }
}

impl<'a> Tracer<'a> {
    fn sources_of(mut self, instance: &Instance<'a>, path: &Path) -> Vec<Source> {
        let focus: Vec<_> = path.iter().map(Step::from).collect();
        self.follow_arguments(&instance.addr, instance, &focus, &Interest::Given);
        self.sources.take()
    }

    pub(super) fn note_object(&self, node: NodeId, frame: FrameId, focus: &[Step]) {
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
