//! Finding repeats: hash chains over four bytes, where a match gives way to a longer one that starts a byte later.

use super::blocks::{Token, Writer};

const WINDOW: usize = 1 << 15;
const HASH_BITS: u32 = 17;
const SHORTEST: usize = 4;
const LONGEST: usize = 258;
/// The shortest match is used only this close by.
const NEAR: usize = 4096;
/// A match this long is taken without a look at the next byte.
const LONG_ENOUGH: usize = 16;
/// A match this long ends the search.
const EXCELLENT: usize = 128;
const MOST_TRIES: usize = 128;
const TOKENS_PER_BLOCK: usize = 1 << 14;

pub(super) fn compress(input: &[u8], out: &mut Writer) {
    let mut chains = Chains { input, latest: vec![0; 1 << HASH_BITS], earlier: vec![0; input.len()], oldest: 0 };
    let mut tokens = Vec::new();
    let mut block_start = 0;
    // What would be written for the byte before `position`, if nothing better starts at `position`.
    let mut held: Option<Token> = None;
    let mut position = 0;
    while position < input.len() || held.is_some() {
        chains.insert(position);
        let held_length = held.map_or(0, Token::length);
        let looks = held_length < LONG_ENOUGH && input.len() - position > held_length;
        let found = if looks { chains.longest_match(position) } else { None };
        let end = if held_length >= SHORTEST && found.is_none_or(|found| found.length() <= held_length) {
            let end = position - 1 + held_length;
            (position + 1..end).for_each(|skipped| chains.link(skipped));
            tokens.extend(held.take());
            position = end;
            end
        } else {
            if held.is_some() {
                tokens.push(Token::Literal(input[position - 1]));
            }
            held = found.or(input.get(position).copied().map(Token::Literal));
            position += 1;
            position - 1
        };
        if tokens.len() == TOKENS_PER_BLOCK || (end == input.len() && !tokens.is_empty()) {
            let raw = if block_start >= chains.oldest { Some(&input[block_start..end]) } else { None };
            out.block(&tokens, raw);
            tokens.clear();
            block_start = end;
        }
    }
}

/// Positions are stored plus one, so that zero means none.
struct Chains<'a> {
    input: &'a [u8],
    latest: Vec<usize>,
    earlier: Vec<usize>,
    /// Go holds two windows of input, and forgets the older shortly before it reaches the end of the newer.
    oldest: usize,
}

impl Chains<'_> {
    fn insert(&mut self, position: usize) {
        let held_end = self.oldest + 2 * WINDOW;
        if held_end < self.input.len() && held_end - position < SHORTEST + LONGEST {
            self.oldest += WINDOW;
        }
        self.link(position);
    }

    fn link(&mut self, position: usize) {
        if let Some(bytes) = self.input[position..].first_chunk() {
            let hash = u32::from_be_bytes(*bytes).wrapping_mul(0x1e35_a7bd) >> (32 - HASH_BITS);
            self.earlier[position] = std::mem::replace(&mut self.latest[hash as usize], position + 1);
        }
    }

    fn longest_match(&self, position: usize) -> Option<Token> {
        let ahead = &self.input[position..self.input.len().min(position + LONGEST)];
        let floor = self.oldest.max(position.saturating_sub(WINDOW));
        let before = |position: &usize| self.earlier[*position].checked_sub(1).filter(|earlier| *earlier >= floor);
        let mut best = None;
        let mut best_length = SHORTEST - 1;
        for start in std::iter::successors(before(&position), before).take(MOST_TRIES) {
            let length = ahead.iter().zip(&self.input[start..]).take_while(|(a, b)| a == b).count();
            let distance = position - start;
            if length > best_length && (length > SHORTEST || distance <= NEAR) {
                best = Some(Token::Match { length, distance });
                best_length = length;
                if length >= EXCELLENT.min(ahead.len()) {
                    break;
                }
            }
        }
        best
    }
}
