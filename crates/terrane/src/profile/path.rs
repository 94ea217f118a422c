//! The critical path: the longest chain of calls in which each had to wait for the one before.
//!
//! Dependencies are known between blocks. A call is taken to have waited for a call of such a block only if that had
//! ended when it started, so a path is never longer than the time that it took.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use terrane_base::addr::BlockAddr;

use super::summary::Structure;
use super::timeline::{Call, DELETE, Subject};

/// A chain by its length and the position of its last call.
type Chain = Option<(Duration, usize)>;

/// What chains run through. Destroys go against the dependencies, so a block's have a node of their own.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Node {
    Making(BlockAddr),
    Destroying(BlockAddr),
    Provider(String),
}

pub struct Waits(HashMap<Node, Vec<Node>>);

impl Waits {
    pub fn of(structure: &Structure) -> Self {
        let mut followers = HashMap::<_, Vec<_>>::new();
        let mut wait = |first, then| followers.entry(first).or_default().push(then);
        for (block, needs) in &structure.configured {
            needs.iter().for_each(|need| wait(Node::Making(need.clone()), Node::Making(block.clone())));
        }
        for (block, needs) in &structure.stored {
            for need in needs.iter() {
                wait(Node::Destroying(block.clone()), Node::Destroying(need.clone()));
                wait(Node::Making(block.clone()), Node::Destroying(need.clone()));
            }
        }
        for (block, provider) in &structure.providers {
            wait(Node::Provider(provider.clone()), Node::Making(block.clone()));
            wait(Node::Provider(provider.clone()), Node::Destroying(block.clone()));
        }
        Self(followers)
    }

    /// The length of the critical path if each call takes as long as `weight` says, and its calls in order.
    pub fn critical_path<'c>(
        &self,
        calls: &[&'c Call],
        weight: impl Fn(&Call) -> Duration,
    ) -> (Duration, Vec<&'c Call>) {
        let nodes: Vec<Node> = calls.iter().map(|call| node_of(call)).collect();
        let is_busy: std::collections::HashSet<&Node> = nodes.iter().collect();
        let mut endings: Vec<usize> = (0..calls.len()).collect();
        endings.sort_by_key(|&call| (calls[call].time.end, call));
        let mut endings = endings.into_iter().peekable();

        // The longest chain that has ended: before a node, in a node, and on a subject.
        let (mut before, mut within) = (HashMap::<&Node, Chain>::new(), HashMap::<&Node, Chain>::new());
        let mut on_subject = BTreeMap::<_, Chain>::new();
        let subject = |call: &'c Call| match &call.subject {
            Subject::Object(addr) => Some(&addr.instance),
            Subject::Provider(_) => None,
        };
        let (mut lengths, mut earlier) = (Vec::new(), Vec::new());
        for (position, call) in calls.iter().enumerate() {
            while let Some(ended) = endings.next_if(|&it| it < position && calls[it].time.end <= call.time.start) {
                let chain = Some((lengths[ended], ended));
                on_subject.extend(subject(calls[ended]).map(|instance| (instance, chain)));
                if !raise(&mut within, &nodes[ended], chain) {
                    continue;
                }
                let mut pending = vec![&nodes[ended]];
                while let Some(node) = pending.pop() {
                    for next in self.0.get(node).into_iter().flatten() {
                        let is_longer = raise(&mut before, next, chain);
                        // A block with nothing to do hands on what it would have waited for.
                        if is_longer && !is_busy.contains(next) {
                            pending.push(next);
                        }
                    }
                }
            }
            let own = subject(call).and_then(|instance| on_subject.get(instance));
            let chain = own.max(before.get(&nodes[position])).copied().flatten();
            lengths.push(chain.map_or(Duration::ZERO, |(length, _)| length) + weight(call));
            earlier.push(chain.map(|(_, last)| last));
        }
        let last = (0..calls.len()).max_by_key(|&call| lengths[call]);
        let mut path: Vec<_> = std::iter::successors(last, |&call| earlier[call]).map(|call| calls[call]).collect();
        path.reverse();
        (last.map_or(Duration::ZERO, |last| lengths[last]), path)
    }
}

/// Says whether the chain is the node's longest so far.
fn raise<'n>(longest: &mut HashMap<&'n Node, Chain>, node: &'n Node, chain: Chain) -> bool {
    let known = longest.entry(node).or_default();
    let is_longer = chain > *known;
    *known = chain.max(*known);
    is_longer
}

fn node_of(call: &Call) -> Node {
    match &call.subject {
        Subject::Object(addr) if call.action == DELETE => Node::Destroying(addr.instance.block()),
        Subject::Object(addr) => Node::Making(addr.instance.block()),
        Subject::Provider(provider) => Node::Provider(super::timeline::provider_name(provider)),
    }
}
