//! Writing deflate blocks (RFC 1951), each in whichever of the three forms is smallest.

use super::huffman::Code;

const END_OF_BLOCK: usize = 256;
/// The order in which a header gives the lengths of the code that its other lengths are written in.
const HEADER_ORDER: [usize; 19] = [16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15];

#[derive(Clone, Copy)]
pub(super) enum Token {
    Literal(u8),
    Match { length: usize, distance: usize },
}

/// A symbol of some code, and the plain bits that follow it.
#[derive(Clone, Copy)]
struct Symbol {
    index: usize,
    extra: usize,
    extra_bits: usize,
}

impl Symbol {
    fn plain(index: usize) -> Self {
        Self { index, extra: 0, extra_bits: 0 }
    }

    /// Lengths and distances are coded in ranges that double in size after every `1 << group_bits` symbols.
    fn ranged(first: usize, value: usize, group_bits: usize) -> Self {
        let extra_bits = (value.max(1).ilog2() as usize).saturating_sub(group_bits);
        Self {
            index: first + (extra_bits << group_bits) + (value >> extra_bits),
            extra: value % (1 << extra_bits),
            extra_bits,
        }
    }
}

impl Token {
    pub fn length(self) -> usize {
        if let Self::Match { length, .. } = self { length } else { 1 }
    }

    fn symbols(self) -> (Symbol, Option<Symbol>) {
        match self {
            Self::Literal(byte) => (Symbol::plain(byte.into()), None),
            Self::Match { length, distance } => {
                let length = if length == 258 { Symbol::plain(285) } else { Symbol::ranged(257, length - 3, 2) };
                (length, Some(Symbol::ranged(0, distance - 1, 1)))
            }
        }
    }
}

/// The description of a block's own two codes.
struct Header {
    symbols: Vec<Symbol>,
    code: Code,
    listed: usize,
    size: usize,
}

impl Header {
    fn new(lengths: &[u8]) -> Self {
        let mut symbols = Vec::new();
        for run in lengths.chunk_by(|a, b| a == b) {
            let own = Symbol::plain(run[0].into());
            let mut left = run.len();
            if run[0] != 0 {
                symbols.push(own);
                left -= 1;
            }
            while left >= 3 {
                let (index, least, extra_bits) = if run[0] != 0 {
                    (16, 3, 2)
                } else if left < 11 {
                    (17, 3, 3)
                } else {
                    (18, 11, 7)
                };
                let extra = (left - least).min((1 << extra_bits) - 1);
                symbols.push(Symbol { index, extra, extra_bits });
                left -= least + extra;
            }
            symbols.extend(std::iter::repeat_n(own, left));
        }
        let (counts, extra_bits) = tally(&symbols, HEADER_ORDER.len());
        let code = Code::for_counts(&counts, 7);
        let listed = HEADER_ORDER.iter().rposition(|index| counts[*index] > 0).unwrap_or(0).max(3) + 1;
        Self { size: 14 + 3 * listed + code.cost(&counts) + extra_bits, symbols, code, listed }
    }
}

/// How often each symbol occurs, and how many plain bits there are.
fn tally<'a>(symbols: impl IntoIterator<Item = &'a Symbol>, alphabet: usize) -> (Vec<usize>, usize) {
    let mut counts = vec![0; alphabet];
    let mut extra_bits = 0;
    for symbol in symbols {
        counts[symbol.index] += 1;
        extra_bits += symbol.extra_bits;
    }
    (counts, extra_bits)
}

/// The two codes that a block is written in.
struct Codes {
    /// Also for the lengths of matches.
    literals: Code,
    distances: Code,
}

pub(super) struct Writer {
    pub bytes: Vec<u8>,
    /// Unused bits in the last byte.
    spare: usize,
}

impl Writer {
    pub fn after(header: &[u8]) -> Self {
        Self { bytes: header.to_vec(), spare: 0 }
    }

    fn bits(&mut self, value: usize, count: usize) {
        let started = if self.spare > 0 { self.bytes.pop().unwrap_or(0) } else { 0 };
        let used = (8 - self.spare) % 8;
        let all = usize::from(started) | value << used;
        self.bytes.extend(&all.to_le_bytes()[..(used + count).div_ceil(8)]);
        self.spare = (used + count).next_multiple_of(8) - (used + count);
    }

    fn symbol(&mut self, symbol: &Symbol, code: &Code) {
        self.bits(code.bits[symbol.index].into(), code.lengths[symbol.index].into());
        self.bits(symbol.extra, symbol.extra_bits);
    }

    pub fn stored(&mut self, bytes: &[u8], last: bool) {
        self.bits(last.into(), 3);
        self.spare = 0;
        let length = bytes.len() as u16;
        self.bytes.extend([&length.to_le_bytes()[..], &(!length).to_le_bytes(), bytes].concat());
    }

    /// `raw` is the bytes that the tokens stand for, if the block may be stored as they are.
    pub fn block(&mut self, tokens: &[Token], raw: Option<&[u8]>) {
        let pairs: Vec<_> =
            tokens.iter().map(|token| token.symbols()).chain([(Symbol::plain(END_OF_BLOCK), None)]).collect();
        let (literal_counts, length_bits) = tally(pairs.iter().map(|(literal, _)| literal), 286);
        let (mut distance_counts, distance_bits) = tally(pairs.iter().flat_map(|(_, distance)| distance), 30);
        // A header cannot describe an empty code.
        if distance_counts.iter().all(|count| *count == 0) {
            distance_counts[0] = 1;
        }
        let size = |Codes { literals, distances }: &Codes| {
            3 + literals.cost(&literal_counts) + distances.cost(&distance_counts) + length_bits + distance_bits
        };
        let own = Codes {
            literals: Code::for_counts(&literal_counts, 15),
            distances: Code::for_counts(&distance_counts, 15),
        };
        let fixed = Codes {
            literals: Code::with_lengths([&[8; 144][..], &[9; 112], &[7; 24], &[8; 8]].concat()),
            distances: Code::with_lengths(vec![5; 30]),
        };
        let header = Header::new(&[own.literals.used_lengths(), own.distances.used_lengths()].concat());
        let own_size = header.size + size(&own);
        let fixed_size = size(&fixed);
        if let Some(raw) = raw.filter(|raw| raw.len() <= 0xffff && (raw.len() + 5) * 8 < own_size.min(fixed_size)) {
            return self.stored(raw, false);
        }
        let Codes { literals, distances } = if own_size < fixed_size {
            self.bits(0b100, 3);
            self.bits(own.literals.used_lengths().len() - 257, 5);
            self.bits(own.distances.used_lengths().len() - 1, 5);
            self.bits(header.listed - 4, 4);
            HEADER_ORDER[..header.listed].iter().for_each(|index| self.bits(header.code.lengths[*index].into(), 3));
            header.symbols.iter().for_each(|symbol| self.symbol(symbol, &header.code));
            own
        } else {
            self.bits(0b010, 3);
            fixed
        };
        for (literal, distance) in &pairs {
            self.symbol(literal, &literals);
            distance.iter().for_each(|distance| self.symbol(distance, &distances));
        }
    }
}
