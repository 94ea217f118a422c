//! Telling a word that was cut out of a secret, wherever the cuts were made.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::shape;

/// Two generated words do not share this many bytes by chance.
const STRETCH: usize = 8;
const SEPARATORS: &str = "\"&'(),-./:;<=>?@[\\]_{|}";

/// Every stretch of the generated words of some texts.
#[derive(Default)]
pub(super) struct Fragments {
    stretches: FxHashSet<[u8; STRETCH]>,
}

impl Fragments {
    /// A long text is passed over, since a key file shares stretches with its certificate.
    pub fn insert(&mut self, text: &str) {
        if text.len() > shape::LONGEST_SETTING {
            return;
        }
        for word in generated_words(text) {
            self.stretches.extend(stretches(&text[word]));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.stretches.is_empty()
    }

    pub fn has(&self, word: &str) -> bool {
        stretches(word).all(|stretch| self.stretches.contains(stretch))
    }
}

fn stretches(word: &str) -> impl Iterator<Item = &[u8; STRETCH]> {
    word.as_bytes().windows(STRETCH).filter_map(<[u8]>::first_chunk)
}

/// The words that mix capitals, small letters and digits, as names and settings seldom do.
pub(super) fn generated_words(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    text.split(|c: char| c.is_ascii_whitespace() || SEPARATORS.contains(c)).filter_map(move |word| {
        let place = start..start + word.len();
        // Every separator is one byte long.
        start = place.end + 1;
        let sorts = [u8::is_ascii_uppercase, u8::is_ascii_lowercase, u8::is_ascii_digit];
        let is_generated = word.len() >= STRETCH && sorts.iter().all(|sort| word.as_bytes().iter().any(sort));
        if is_generated { Some(place) } else { None }
    })
}
