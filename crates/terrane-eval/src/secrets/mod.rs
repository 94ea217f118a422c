//! The secrets that this process has seen, so that a copy which has lost its mark is still not shown.
//!
//! No mark passes through a provider or a state's outputs. Marking what comes back would change plans, since a mark is
//! stored and is refused in `for_each`. So copies are known by their text: whatever meets a secret teaches it to
//! [`SECRETS`], and whatever shows text to a person asks there. No plan or state may depend on the answer.
//!
//! A mark spreads to much that is no secret, such as the user name beside a password or an id that is written to a
//! parameter store, and hiding each such text everywhere would make plans unreadable. So a text is learnt only if:
//!
//! - it is the whole value of a sensitive variable or output ([`Secrets::learn`]); or
//! - an object has it both with a mark and without; or
//! - it is marked, is unlike an ordinary setting, and no earlier object had it in the open.
//!
//! With a text come the credentials inside it ([`pieces`]) and what may be cut out of it ([`fragments`]).
//!
//! Say `var.url` is sensitive, and is `postgres://app:Xy7pQ2mv9@db`. Learning it puts the URL and its password in the
//! [`index`], each also as it is spelt in quotes and in a URL ([`encodings`]). A provider's error that says
//! `bad password Xy7pQ2mv9` then goes through [`Secrets::hide`], which puts [`HIDDEN`] in the password's place.
//!
//! Nothing is ever unlearnt. A text that `nonsensitive` has released is shown, whether it is learnt before or after.

mod encodings;
mod fragments;
mod index;
mod pieces;
mod shape;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::{Mutex, RwLock};
use rustc_hash::{FxBuildHasher, FxHashSet};
use terrane_value::{Kind, Marks, Value};

use self::index::{Index, Setting, Treatment};

/// There is one for the process, because there is one terminal: a secret of any engine, state or plan must stay off it.
pub static SECRETS: LazyLock<Secrets> = LazyLock::new(Secrets::default);

/// What stands in the place of a secret.
pub const HIDDEN: &str = "(sensitive value)";

/// The file name of what is typed into the console, whose value is only ever shown.
pub const CONSOLE_INPUT: &str = "<console-input>";

/// The attributes by which providers offer a sensitive value in the open on purpose.
const OPEN_TWINS: [&str; 2] = ["insecure_value", "nonsensitive_values"];

#[derive(Default)]
pub struct Secrets {
    index: RwLock<Index>,
    /// How many secrets there are. It spares a run with none the lock.
    count: AtomicUsize,
    /// The hashes of texts that objects had with no mark.
    open: Mutex<FxHashSet<u64>>,
}

impl Secrets {
    /// Learns a value that is declared secret. Of a collection, only the parts that are unlike a setting count.
    pub fn learn(&self, value: &Value) {
        if let Some(text) = text_of(value) {
            return self.add(&text);
        }
        each_text(value, &mut |text| {
            if shape::is_distinctive(text) {
                self.add(text);
            }
        });
    }

    /// Learns the parts of a function's result that are unlike a setting. A piece stays one, to be shown with its
    /// secret.
    pub fn learn_derived(&self, value: &Value) {
        each_text(value, &mut |text| {
            if shape::is_distinctive(text) && !self.is_in_text(text) && !self.was_open(text) {
                self.add(text);
            }
        });
    }

    /// Learns every part of a value, however ordinary.
    pub fn learn_all(&self, value: &Value) {
        each_text(value, &mut |text| self.add_whole(text));
    }

    /// Learns from the marks of a provider's object. An object must come after those that it depends on.
    pub fn learn_from_object(&self, object: &Value) {
        let mut parts = Parts::default();
        parts.collect(object);
        for twin in OPEN_TWINS.iter().filter_map(|name| object.get(name)) {
            self.release(twin);
        }
        if !parts.marked.is_empty() {
            let own = Self::default();
            parts.marked.iter().for_each(|part| own.learn_all(part));
            for text in parts.open.iter().filter_map(|part| text_of(part)) {
                let copied = own.found_in(&text);
                copied.iter().for_each(|secret| self.add(secret));
                if copied.is_empty() && !own.index.read().find(&text, Setting::Sibling).is_empty() {
                    self.add(&text);
                }
            }
        }
        // One sensitive element marks a whole set, so the mark of a set says little of each.
        for part in parts.marked.iter().filter(|part| part.as_slice().is_none()) {
            each_text(part, &mut |text| {
                if shape::is_distinctive(text) && !self.was_open(text) {
                    self.add(text);
                }
            });
        }
        let texts = parts.open.iter().filter_map(|part| part.as_str());
        let mut open = self.open.lock();
        open.extend(texts.filter(|text| shape::is_distinctive(text)).map(|text| FxBuildHasher.hash_one(text)));
    }

    /// The user has asked for the unmarked parts of this value to be shown, whatever is learnt before or after.
    pub fn release(&self, value: &Value) {
        let mut parts = Parts::default();
        parts.collect(value);
        let spelt_out = joined(value).map(Cow::Owned);
        for text in parts.open.iter().filter_map(|part| text_of(part)).chain(spelt_out) {
            if shape::is_recognizable(&text) && self.index.read().treatment(&text) != Some(Treatment::Shown) {
                let mut index = self.index.write();
                index.insert_spellings(&text, Treatment::Shown);
                index.shown_fragments.insert(&text);
                for piece in pieces::of(&text) {
                    index.insert_spellings(&piece, Treatment::ShownPiece);
                    index.shown_fragments.insert(&piece);
                }
            }
        }
    }

    /// Whether a text is a secret from end to end.
    pub fn is_whole(&self, text: &str) -> bool {
        matches!(self.index.read().treatment(text), Some(Treatment::Hidden | Treatment::Piece))
    }

    /// Whether a string or number holds a secret, plainly or in base64.
    pub fn is_in_text(&self, text: &str) -> bool {
        !self.found_in(text).is_empty()
    }

    /// Whether any part of a value does, or any key of a map.
    pub fn is_in(&self, value: &Value) -> bool {
        self.has_any() && (self.is_in_outline(value) || value.children().iter().any(|child| self.is_in(child)))
    }

    /// Whether a value does, leaving its elements aside.
    pub fn is_in_outline(&self, value: &Value) -> bool {
        if !self.has_any() {
            return false;
        }
        match value.kind() {
            Kind::Map(entries) => entries.keys().iter().any(|key| self.is_in_text(key)),
            // Most objects' names come from a schema, and may be the very word that somebody chose for a password.
            Kind::Object(entries) => entries.keys().iter().any(|key| !shape::is_name(key) && self.is_in_text(key)),
            Kind::List(items) | Kind::Tuple(items) => {
                let is_copy = |item: &Value| self.is_in_outline(item);
                joined(value).is_some_and(|text| self.is_in_text(&text)) && !items.iter().any(is_copy)
            }
            _ => text_of(value).is_some_and(|text| self.is_in_text(&text)),
        }
    }

    /// Where a message or a line of output has secrets, in order and apart.
    pub fn places(&self, message: &str) -> Vec<Range<usize>> {
        if !self.has_any() {
            return Vec::new();
        }
        let index = self.index.read();
        let mut places = index.find(message, Setting::Message);
        places.extend(index.find_fragments(message));
        places.extend(encodings::base64_runs(message).filter(|run| {
            let run = &message[run.clone()];
            let holds_secret = |decoded: String| !index.find(&decoded, Setting::Value).is_empty();
            index.treatment(run) != Some(Treatment::Shown) && encodings::decoded(run).is_some_and(holds_secret)
        }));
        places.sort_by_key(|place| place.start);
        places.dedup_by(|next, last| {
            let overlaps = next.start < last.end;
            if overlaps {
                last.end = last.end.max(next.end);
            }
            overlaps
        });
        places
    }

    /// A message or a line of output without its secrets.
    pub fn hide<'m>(&self, message: &'m str) -> Cow<'m, str> {
        let places = self.places(message);
        if places.is_empty() {
            return message.into();
        }
        let mut shown = String::new();
        let mut done = 0;
        for place in places {
            shown.extend([&message[done..place.start], HIDDEN]);
            done = place.end;
        }
        (shown + &message[done..]).into()
    }

    /// Grows with each secret that is learnt, which outdates what was found without it.
    pub fn count(&self) -> usize {
        self.count.load(Ordering::Acquire)
    }

    fn has_any(&self) -> bool {
        self.count() > 0
    }

    fn found_in(&self, text: &str) -> Vec<String> {
        if !self.has_any() {
            return Vec::new();
        }
        let index = self.index.read();
        if index.treatment(text) == Some(Treatment::Shown) {
            return Vec::new();
        }
        let mut found = Vec::new();
        for text in [text].into_iter().chain(encodings::decoded(text).as_deref()) {
            let places = index.find(text, Setting::Value).into_iter().chain(index.find_fragments(text));
            found.extend(places.map(|place| text[place].to_owned()));
        }
        found
    }

    fn was_open(&self, text: &str) -> bool {
        self.open.lock().contains(&FxBuildHasher.hash_one(text))
    }

    fn is_new(&self, text: &str) -> bool {
        shape::is_recognizable(text) && self.index.read().treatment(text) < Some(Treatment::Hidden)
    }

    fn add(&self, text: &str) {
        if !self.is_new(text) {
            return;
        }
        let mut pieces = pieces::of(text);
        pieces.retain(|piece| !self.was_open(piece));
        let mut index = self.index.write();
        index.hidden_fragments.insert(text);
        for piece in pieces {
            index.insert_spellings(&piece, Treatment::Piece);
            index.hidden_fragments.insert(&piece);
        }
        drop(index);
        // Last, so that no other thread takes the text for learnt while its pieces are missing.
        self.add_whole(text);
    }

    fn add_whole(&self, text: &str) {
        if !self.is_new(text) {
            return;
        }
        let mut index = self.index.write();
        index.insert_spellings(text, Treatment::Hidden);
        // A provisioner's output comes a line at a time.
        for line in text.lines().map(str::trim).filter(|line| shape::is_recognizable_line(line)) {
            index.insert(line, Treatment::HiddenInMessages);
        }
        // A message may be hidden twice, and a secret may be one of these words.
        index.insert(HIDDEN, Treatment::Shown);
        self.count.fetch_add(1, Ordering::Release);
    }
}

/// The outermost secret parts of a value, and the leaves outside them.
#[derive(Default)]
struct Parts<'v> {
    marked: Vec<&'v Value>,
    open: Vec<&'v Value>,
}

impl<'v> Parts<'v> {
    fn collect(&mut self, value: &'v Value) {
        if value.is_null() || value.is_unknown() {
            return;
        }
        if !value.marks().without(Marks::TYPE_NAME).is_empty() {
            self.marked.push(value);
        } else if value.children().is_empty() {
            self.open.push(value);
        } else {
            value.children().iter().for_each(|child| self.collect(child));
        }
    }
}

fn text_of(value: &Value) -> Option<Cow<'_, str>> {
    match value.kind() {
        Kind::String(text) => Some(Cow::Borrowed(text)),
        Kind::Number(number) => Some(number.to_string().into()),
        _ => None,
    }
}

/// The text that a sequence of unmarked strings spells out, as the result of `split("", …)` does.
fn joined(value: &Value) -> Option<String> {
    let (Kind::List(items) | Kind::Tuple(items)) = value.kind() else { return None };
    items.iter().map(|item| if item.has_marks() { None } else { item.as_str() }).collect()
}

fn each_text(value: &Value, visit: &mut impl FnMut(&str)) {
    match text_of(value) {
        Some(text) => visit(&text),
        None => value.children().iter().for_each(|child| each_text(child, visit)),
    }
}
