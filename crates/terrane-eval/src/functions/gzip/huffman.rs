//! Huffman codes of limited length.

/// A code for each symbol. Unused symbols have length zero.
pub(super) struct Code {
    pub lengths: Vec<u8>,
    /// In the order that they are written: lowest bit first.
    pub bits: Vec<u16>,
}

/// A symbol, or a package of two items from the level before.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Item {
    weight: usize,
    is_symbol: bool,
}

impl Code {
    /// The canonical code with these lengths (RFC 1951, 3.2.2).
    pub fn with_lengths(lengths: Vec<u8>) -> Self {
        let mut bits = vec![0; lengths.len()];
        let mut next = 0u32;
        for length in 1..=15 {
            for symbol in (0..lengths.len()).filter(|symbol| lengths[*symbol] == length) {
                bits[symbol] = (next as u16).reverse_bits() >> (16 - length);
                next += 1;
            }
            next <<= 1;
        }
        Self { lengths, bits }
    }

    /// An optimal code, by package-merge. Of a package and a symbol that weigh the same, the package comes first.
    pub fn for_counts(counts: &[usize], longest: usize) -> Self {
        let mut symbols: Vec<usize> = (0..counts.len()).filter(|symbol| counts[*symbol] > 0).collect();
        symbols.sort_by_key(|symbol| counts[*symbol]);
        let mut levels: Vec<Vec<Item>> = Vec::new();
        for _ in 0..longest.min(symbols.len().max(2) - 1) {
            let packages = levels.last().into_iter().flat_map(|level| level.chunks_exact(2));
            let packages = packages.map(|pair| Item { weight: pair[0].weight + pair[1].weight, is_symbol: false });
            let mut level: Vec<_> = packages
                .chain(symbols.iter().map(|symbol| Item { weight: counts[*symbol], is_symbol: true }))
                .collect();
            level.sort_unstable();
            levels.push(level);
        }
        let mut lengths = vec![0; counts.len()];
        let mut taken = (2 * symbols.len()).max(3) - 2;
        for level in levels.iter().rev() {
            let leaves = level.iter().take(taken).filter(|item| item.is_symbol).count();
            symbols[..leaves].iter().for_each(|symbol| lengths[*symbol] += 1);
            taken = 2 * (taken - leaves);
        }
        Self::with_lengths(lengths)
    }

    /// How many bits the symbols take in this code.
    pub fn cost(&self, counts: &[usize]) -> usize {
        counts.iter().zip(&self.lengths).map(|(count, length)| count * usize::from(*length)).sum()
    }

    /// The lengths, up to the last symbol that is used.
    pub fn used_lengths(&self) -> &[u8] {
        &self.lengths[..self.lengths.iter().rposition(|length| *length > 0).map_or(0, |last| last + 1)]
    }
}
