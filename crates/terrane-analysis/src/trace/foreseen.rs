//! The chains of a survey, which has no plan to end in.

use terrane_base::addr::InstanceKey;
use terrane_engine::graph::NodeId;
use terrane_engine::walk::{FrameId, Walk};
use terrane_value::{Origin, Origins};

use super::{Chain, Tracer};

/// Why a provider's settings are not known.
pub(crate) fn settings(walk: &Walk<'_>, provider: NodeId) -> Chain {
    let mut tracer = Tracer::new(walk, None);
    tracer.unknown_provider(provider, "has arguments that are not known".to_owned());
    tracer.chain
}

/// How a block comes to depend on a resource.
pub(crate) fn route(walk: &Walk<'_>, from: NodeId, to: NodeId) -> Chain {
    let mut tracer = Tracer::new(walk, None);
    tracer.route(from, to);
    tracer.chain
}

/// How an unknown reaches an instance's arguments.
pub(crate) fn argument(walk: &Walk<'_>, node: NodeId, frame: FrameId, key: InstanceKey, origin: &Origin) -> Chain {
    let mut tracer = Tracer::new(walk, None);
    if let Some(instance) = tracer.instance(node, frame, key) {
        tracer.arguments_awaiting(&instance, &Origins::from(origin.clone()));
    }
    tracer.chain
}
