//! Directed graphs over numbered nodes. Nothing here recurses, since a chain may be as long as the configuration.

use std::collections::VecDeque;

/// For each node, the nodes that must wait for it.
pub struct Dag {
    starts: Vec<usize>,
    followers: Vec<usize>,
}

impl Dag {
    /// Each edge is `(first, then)`.
    pub fn new(nodes: usize, edges: impl Iterator<Item = (usize, usize)> + Clone) -> Self {
        let mut starts = vec![0; nodes + 1];
        for (first, _) in edges.clone() {
            starts[first + 1] += 1;
        }
        for node in 0..nodes {
            starts[node + 1] += starts[node];
        }
        let mut next = starts.clone();
        let mut followers = vec![0; starts[nodes]];
        for (first, then) in edges {
            followers[next[first]] = then;
            next[first] += 1;
        }
        Self { starts, followers }
    }

    pub(crate) fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub(crate) fn followers(&self, node: usize) -> &[usize] {
        &self.followers[self.starts[node]..self.starts[node + 1]]
    }

    /// How many edges each node waits for.
    pub(crate) fn waits(&self) -> Vec<usize> {
        let mut waits = vec![0; self.len()];
        for &then in &self.followers {
            waits[then] += 1;
        }
        waits
    }

    /// The nodes, each after all that it waits for; nothing if there is a cycle.
    pub(crate) fn sorted(&self) -> Option<Vec<usize>> {
        let mut waits = self.waits();
        let mut order: Vec<_> = (0..self.len()).filter(|&node| waits[node] == 0).collect();
        let mut done = 0;
        while let Some(&node) = order.get(done) {
            done += 1;
            for &then in self.followers(node) {
                waits[then] -= 1;
                if waits[then] == 0 {
                    order.push(then);
                }
            }
        }
        (done == self.len()).then_some(order)
    }

    /// For each node, the most counted nodes on any path that starts at it.
    pub(crate) fn heights(&self, counts: impl Fn(usize) -> bool) -> Vec<u32> {
        let mut heights = vec![0; self.len()];
        for node in self.sorted().into_iter().flatten().rev() {
            let behind = self.followers(node).iter().map(|&then| heights[then]).max().unwrap_or(0);
            heights[node] = behind + u32::from(counts(node));
        }
        heights
    }

    /// Numbers the strongly connected components: an edge lies on a cycle if its ends have the same number.
    pub(crate) fn components(&self) -> Vec<usize> {
        const UNSET: usize = usize::MAX;
        let (mut index, mut low) = (vec![UNSET; self.len()], vec![0; self.len()]);
        let mut component = vec![UNSET; self.len()];
        let (mut open, mut calls, mut visited) = (Vec::new(), Vec::new(), 0);
        for root in 0..self.len() {
            if index[root] == UNSET {
                calls.push((root, 0));
            }
            while let Some((node, edge)) = calls.pop() {
                if edge == 0 {
                    (index[node], low[node]) = (visited, visited);
                    visited += 1;
                    open.push(node);
                }
                if let Some(&next) = self.followers(node).get(edge) {
                    calls.push((node, edge + 1));
                    if index[next] == UNSET {
                        calls.push((next, 0));
                    } else if component[next] == UNSET {
                        low[node] = low[node].min(index[next]);
                    }
                    continue;
                }
                if low[node] == index[node] {
                    while let Some(member) = open.pop_if(|member| index[*member] >= index[node]) {
                        component[member] = node;
                    }
                } else if let Some(&(caller, _)) = calls.last() {
                    low[caller] = low[caller].min(low[node]);
                }
            }
        }
        component
    }

    /// One shortest cycle of each tangle, as nodes that each come before the next, and the last before the first.
    pub(crate) fn shortest_cycles(&self) -> Vec<Vec<usize>> {
        // Trying every start is quadratic, so in a vast tangle the cycle is only the shortest through some of them.
        const STARTS: usize = 256;
        let component = self.components();
        let mut best = std::collections::BTreeMap::<usize, (usize, Vec<usize>)>::new();
        for start in 0..self.len() {
            if !self.followers(start).iter().any(|&next| component[next] == component[start]) {
                continue;
            }
            let (tried, shortest) = best.entry(component[start]).or_default();
            *tried += 1;
            if *tried <= STARTS
                && let Some(cycle) = self.shortest_cycle_through(start, &component)
                && (shortest.is_empty() || cycle.len() < shortest.len())
            {
                *shortest = cycle;
            }
        }
        best.into_values().map(|(_, cycle)| cycle).collect()
    }

    fn shortest_cycle_through(&self, start: usize, component: &[usize]) -> Option<Vec<usize>> {
        let mut came_from = rustc_hash::FxHashMap::default();
        let mut queue = VecDeque::from([start]);
        while let Some(node) = queue.pop_front() {
            for &next in self.followers(node).iter().filter(|&&next| component[next] == component[start]) {
                if next == start {
                    let mut cycle: Vec<_> =
                        std::iter::successors(Some(node), |at| came_from.get(at).copied()).collect();
                    cycle.reverse();
                    return Some(cycle);
                }
                came_from.entry(next).or_insert_with(|| {
                    queue.push_back(next);
                    node
                });
            }
        }
        None
    }
}

/// Marks the seeds, and every node that `next` leads to from a marked one.
pub(crate) fn reach<I: IntoIterator<Item = usize>>(
    nodes: usize,
    seeds: impl IntoIterator<Item = usize>,
    mut next: impl FnMut(usize) -> I,
) -> Vec<bool> {
    let mut marked = vec![false; nodes];
    let mut stack: Vec<_> = seeds.into_iter().collect();
    while let Some(node) = stack.pop() {
        if !std::mem::replace(&mut marked[node], true) {
            stack.extend(next(node));
        }
    }
    marked
}

/// Whether there is a way from one node to the other. Unlike [`reach`], it costs only what it visits.
pub(crate) fn leads<I: IntoIterator<Item = usize>>(from: usize, to: usize, mut next: impl FnMut(usize) -> I) -> bool {
    let (mut seen, mut stack) = (rustc_hash::FxHashSet::default(), vec![from]);
    while let Some(node) = stack.pop() {
        if node == to {
            return true;
        } else if seen.insert(node) {
            stack.extend(next(node));
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_tangle_gives_its_shortest_cycle() {
        let edges = [(0, 1), (1, 2), (2, 3), (3, 0), (2, 1), (3, 4), (5, 5)];
        let dag = Dag::new(6, edges.into_iter());
        assert_eq!(dag.sorted(), None);
        assert_eq!(dag.shortest_cycles(), [vec![1, 2], vec![5]]);
    }

    #[test]
    fn a_long_chain_needs_no_stack() {
        let dag = Dag::new(200_000, (1..200_000).map(|node| (node - 1, node)));
        assert_eq!(dag.sorted().unwrap().len(), 200_000);
        assert!(dag.shortest_cycles().is_empty());
    }
}
