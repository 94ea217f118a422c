//! Finding any of many texts in another, in one pass.
//!
//! Texts are added while others are being looked for, so an automaton would be built again for each. Here a hash of the
//! first bytes rules out nearly every position, and a sorted map settles the rest in a logarithmic number of steps.

use std::collections::BTreeMap;
use std::ops::{Bound, Range};

use rustc_hash::FxHashSet;

use super::encodings;
use super::fragments::{self, Fragments};
use super::shape::{self, SHORTEST};

/// Of two for one text, the later in this order holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Treatment {
    HiddenInMessages,
    /// Cut out of a secret.
    Piece,
    /// Cut out of a text that is shown. It is hidden only if it is also a secret in its own right.
    ShownPiece,
    Hidden,
    /// Along with any secret inside it.
    Shown,
}

/// What sort of text is being searched.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Setting {
    Value,
    /// An attribute of the object that has the secret, where even a piece of a word is no coincidence.
    Sibling,
    Message,
}

#[derive(Default)]
pub(super) struct Index {
    texts: BTreeMap<Box<[u8]>, Treatment>,
    starts: FxHashSet<[u8; SHORTEST]>,
    pub hidden_fragments: Fragments,
    pub shown_fragments: Fragments,
}

impl Index {
    pub fn insert(&mut self, text: &str, treatment: Treatment) {
        let Some(start) = text.as_bytes().first_chunk() else { return };
        self.starts.insert(*start);
        let held = self.texts.entry(text.as_bytes().into()).or_insert(treatment);
        *held = treatment.max(*held);
    }

    pub fn insert_spellings(&mut self, text: &str, treatment: Treatment) {
        for spelling in encodings::spellings(text) {
            self.insert(&spelling, treatment);
        }
    }

    pub fn treatment(&self, text: &str) -> Option<Treatment> {
        self.texts.get(text.as_bytes()).copied()
    }

    /// The places to hide, in order and apart. Of two texts that start together, the longer counts.
    pub fn find(&self, text: &str, setting: Setting) -> Vec<Range<usize>> {
        let mut places = Vec::new();
        let mut start = 0;
        let mut shown_until = 0;
        while let Some(first) = text.as_bytes()[start..].first_chunk() {
            let found = if self.starts.contains(first) { self.longest_at(text, start, setting) } else { None };
            match found {
                Some((end, Treatment::Shown)) => shown_until = end.max(shown_until),
                Some((end, _)) if end > shown_until => {
                    places.push(start..end);
                    start = end;
                    continue;
                }
                _ => {}
            }
            start += 1;
        }
        places
    }

    /// The words that were cut out of a secret.
    pub fn find_fragments(&self, text: &str) -> Vec<Range<usize>> {
        if self.hidden_fragments.is_empty() {
            return Vec::new();
        }
        let is_hidden = |word: &str| self.hidden_fragments.has(word) && !self.shown_fragments.has(word);
        fragments::generated_words(text).filter(|word| is_hidden(&text[word.clone()])).collect()
    }

    /// The end of the longest text that starts here and counts in this setting.
    fn longest_at(&self, text: &str, start: usize, setting: Setting) -> Option<(usize, Treatment)> {
        let mut rest = &text.as_bytes()[start..];
        while rest.len() >= SHORTEST {
            // Whatever starts `rest` also starts its neighbour in the order.
            let (near, &treatment) =
                self.texts.range::<[u8], _>((Bound::Unbounded, Bound::Included(rest))).next_back()?;
            let shared = near.iter().zip(rest).take_while(|(a, b)| a == b).count();
            if shared < near.len() {
                rest = &rest[..shared];
                continue;
            }
            let applies = match treatment {
                Treatment::HiddenInMessages => setting == Setting::Message,
                Treatment::ShownPiece => false,
                Treatment::Piece | Treatment::Hidden | Treatment::Shown => true,
            };
            if applies && stands_alone(text, start..start + shared, setting) {
                return Some((start + shared, treatment));
            }
            rest = &rest[..shared - 1];
        }
        None
    }
}

/// A short or ordinary word counts only as a whole word, and in a message not as a step of an address.
fn stands_alone(text: &str, place: Range<usize>, setting: Setting) -> bool {
    let before = &text[..place.start];
    let word = &text[place.clone()];
    let after = &text[place.end..];
    if setting == Setting::Sibling || !shape::may_be_part_of_word(word) {
        return true;
    }
    if shape::is_long_number(word) {
        return !before.ends_with(char::is_numeric) && !after.starts_with(char::is_numeric);
    }
    if before.ends_with(char::is_alphanumeric) || after.starts_with(char::is_alphanumeric) {
        return false;
    }
    let goes_on =
        after.starts_with('_') || after.strip_prefix('.').is_some_and(|it| it.starts_with(char::is_alphabetic));
    let is_in_address = shape::is_name(word) && (before.ends_with(['.', '_']) || goes_on);
    setting == Setting::Value || !is_in_address
}
