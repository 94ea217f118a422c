//! Pairs the elements of an old sequence with those of a new one.

use std::collections::HashMap;
use std::hash::Hash;

/// The largest table that the exact, quadratic method may fill.
const MOST_CELLS: usize = 1 << 20;

/// The positions of an element before and after; one is missing if it was added or removed.
pub struct Pairing {
    pub from: Option<usize>,
    pub to: Option<usize>,
}

/// Pairs equal elements in order. Between them, a removed and an added element are paired if both are `editable`.
pub fn in_order<T: Eq + Hash>(before: &[T], after: &[T], editable: impl Fn(&T) -> bool) -> Vec<Pairing> {
    if before.is_empty() || after.is_empty() || before == after {
        return by_position(before.len(), after.len());
    }
    let mut ids = HashMap::new();
    let [old, new]: [Vec<usize>; 2] = [before, after].map(|items| {
        let id = |item| {
            let next = ids.len();
            *ids.entry(item).or_insert(next)
        };
        items.iter().map(id).collect()
    });
    let (mut from, mut to) = (0, 0);
    let mut pairs = Vec::new();
    for kept in common(&old, &new).into_iter().map(Some).chain([None]) {
        let added = |to: usize| to < new.len() && Some(new[to]) != kept;
        while from < old.len() && Some(old[from]) != kept {
            let edited = added(to) && editable(&before[from]) && editable(&after[to]);
            if edited {
                pairs.push(Pairing { from: Some(from), to: Some(to) });
                to += 1;
            } else {
                pairs.push(Pairing { from: Some(from), to: None });
            }
            from += 1;
        }
        while added(to) {
            pairs.push(Pairing { from: None, to: Some(to) });
            to += 1;
        }
        if kept.is_some() {
            pairs.push(Pairing { from: Some(from), to: Some(to) });
            (from, to) = (from + 1, to + 1);
        }
    }
    pairs
}

/// Pairs equal elements wherever they stand: the old ones first, then those that are new.
pub fn as_sets<T: Eq + Hash>(before: &[T], after: &[T]) -> Vec<Pairing> {
    if before.is_empty() || after.is_empty() {
        return by_position(before.len(), after.len());
    }
    let mut places: HashMap<&T, usize> = after.iter().zip(0..).collect();
    let mut pairs: Vec<Pairing> =
        before.iter().zip(0..).map(|(item, from)| Pairing { from: Some(from), to: places.remove(item) }).collect();
    let mut paired = vec![false; after.len()];
    pairs.iter().filter_map(|pair| pair.to).for_each(|to| paired[to] = true);
    pairs.extend((0..after.len()).filter(|&to| !paired[to]).map(|to| Pairing { from: None, to: Some(to) }));
    pairs
}

pub fn by_position(before: usize, after: usize) -> Vec<Pairing> {
    let within = |at, length| if at < length { Some(at) } else { None };
    (0..before.max(after)).map(|at| Pairing { from: within(at, before), to: within(at, after) }).collect()
}

/// A common subsequence: the longest if that is cheap to find, or else a good one.
fn common(old: &[usize], new: &[usize]) -> Vec<usize> {
    let fits = |old: &[usize], new: &[usize]| old.len().saturating_mul(new.len()) <= MOST_CELLS;
    if fits(old, new) {
        return longest(old, new);
    }
    let head = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(|(a, b)| a == b).count();
    let (inner_old, inner_new) = (&old[head..old.len() - tail], &new[head..new.len() - tail]);
    let inner = if fits(inner_old, inner_new) { longest } else { by_occurrence };
    [&old[..head], &inner(inner_old, inner_new), &old[old.len() - tail..]].concat()
}

/// Of several longest subsequences, this finds the one that the peers show.
fn longest(old: &[usize], new: &[usize]) -> Vec<usize> {
    let width = new.len() + 1;
    let mut lengths = vec![0_u32; (old.len() + 1) * width];
    for (from, a) in old.iter().enumerate() {
        for (to, b) in new.iter().enumerate() {
            let cell = (from + 1) * width + to + 1;
            lengths[cell] =
                if a == b { lengths[cell - width - 1] + 1 } else { lengths[cell - width].max(lengths[cell - 1]) };
        }
    }
    let (mut from, mut to) = (old.len(), new.len());
    let mut kept = Vec::new();
    while from > 0 && to > 0 {
        if old[from - 1] == new[to - 1] {
            kept.push(old[from - 1]);
            (from, to) = (from - 1, to - 1);
        } else if lengths[(from - 1) * width + to] > lengths[from * width + to - 1] {
            from -= 1;
        } else {
            to -= 1;
        }
    }
    kept.reverse();
    kept
}

/// Pairs each element's nth occurrences, and keeps the longest run of pairs that is in order. It takes O(n log n).
fn by_occurrence(old: &[usize], new: &[usize]) -> Vec<usize> {
    let mut places: HashMap<usize, Vec<usize>> = HashMap::new();
    new.iter().enumerate().rev().for_each(|(to, &id)| places.entry(id).or_default().push(to));
    // `ends[n]` is the earliest place at which a run of n + 1 pairs ends.
    let mut ends: Vec<usize> = Vec::new();
    let mut previous = vec![None; new.len()];
    for to in old.iter().filter_map(|id| places.get_mut(id)?.pop()) {
        let length = ends.partition_point(|&end| end < to);
        previous[to] = length.checked_sub(1).map(|shorter| ends[shorter]);
        match ends.get_mut(length) {
            Some(end) => *end = to,
            None => ends.push(to),
        }
    }
    let mut kept: Vec<usize> =
        std::iter::successors(ends.last().copied(), |&to| previous[to]).map(|to| new[to]).collect();
    kept.reverse();
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(before: &[u32], after: &[u32]) -> usize {
        let pairs = in_order(before, after, |_| false);
        assert!(pairs.iter().filter_map(|pair| pair.from).eq(0..before.len()));
        assert!(pairs.iter().filter_map(|pair| pair.to).eq(0..after.len()));
        let both = || pairs.iter().filter_map(|pair| pair.from.zip(pair.to));
        assert!(both().all(|(from, to)| before[from] == after[to]));
        both().count()
    }

    #[test]
    fn every_element_appears_once_and_in_order() {
        let mut random = fastrand::Rng::with_seed(1);
        for longest in [0, 1, 3, 8, 20, 3000].repeat(20) {
            let [before, after]: [Vec<u32>; 2] =
                [(); 2].map(|()| (0..random.usize(longest / 2..=longest)).map(|_| random.u32(..5)).collect());
            kept(&before, &after);
        }
    }

    #[test]
    fn a_long_list_with_scattered_edits_keeps_the_rest() {
        let before: Vec<u32> = (0..100_000).collect();
        let after: Vec<u32> = before.iter().map(|&n| if n % 1000 == 1 { n + 1_000_000 } else { n }).collect();
        assert_eq!(kept(&before, &after), 99_900);
    }
}
