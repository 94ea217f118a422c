//! A safe interface to libyaml's parser.
//!
//! The peers' parser is a port of libyaml too, and takes documents that stricter parsers refuse, such as a flow
//! sequence that closes at the start of a line.

#![expect(unsafe_code, reason = "libyaml has a C interface")]

use std::ffi::CStr;
use std::marker::PhantomData;
use std::mem::MaybeUninit;

pub(super) struct Event {
    pub kind: EventKind,
    pub anchor: Option<String>,
    pub tag: Option<String>,
    pub line: u64,
}

#[derive(PartialEq)]
pub(super) enum EventKind {
    /// Block scalars count as quoted.
    Scalar {
        text: String,
        quoted: bool,
    },
    Alias,
    Sequence,
    Mapping,
    Document,
    /// Where the stream starts, or anything ends.
    Boundary,
}

pub(super) struct Parser<'a> {
    /// Boxed because it points to itself.
    raw: Box<MaybeUninit<unsafe_libyaml::yaml_parser_t>>,
    source: PhantomData<&'a str>,
}

impl<'a> Parser<'a> {
    pub fn new(source: &'a str) -> Self {
        let mut raw = Box::new_uninit();
        // SAFETY: initializing cannot fail and fills the whole struct; the source outlives the parser.
        unsafe {
            _ = unsafe_libyaml::yaml_parser_initialize(raw.as_mut_ptr());
            unsafe_libyaml::yaml_parser_set_input_string(raw.as_mut_ptr(), source.as_ptr(), source.len() as u64);
        }
        Self { raw, source: PhantomData }
    }

    pub fn next(&mut self) -> Result<Event, String> {
        let mut raw = MaybeUninit::uninit();
        // SAFETY: the parser is initialized. A call that succeeds fills the event, which is copied and then freed
        // once; one that fails leaves a static message in the parser.
        unsafe {
            if unsafe_libyaml::yaml_parser_parse(self.raw.as_mut_ptr(), raw.as_mut_ptr()).fail {
                let parser = self.raw.assume_init_ref();
                let problem = text(parser.problem.cast()).unwrap_or_default();
                return Err(format!("on line {} of the YAML: {problem}", parser.problem_mark.line + 1));
            }
            let event = copy(raw.assume_init_ref());
            unsafe_libyaml::yaml_event_delete(raw.as_mut_ptr());
            Ok(event)
        }
    }
}

impl Drop for Parser<'_> {
    fn drop(&mut self) {
        // SAFETY: the parser was initialized, and is not used again.
        unsafe { unsafe_libyaml::yaml_parser_delete(self.raw.as_mut_ptr()) }
    }
}

/// # Safety
/// The pointer is null or leads to a C string.
unsafe fn text(pointer: *const u8) -> Option<String> {
    if pointer.is_null() {
        return None;
    }
    Some(unsafe { CStr::from_ptr(pointer.cast()) }.to_string_lossy().into_owned())
}

/// # Safety
/// The event came from the parser, so its type says which member of its union is in use, and it is not yet freed.
unsafe fn copy(event: &unsafe_libyaml::yaml_event_t) -> Event {
    let data = &event.data;
    let none = std::ptr::null_mut();
    unsafe {
        let (kind, anchor, tag) = match event.type_ {
            unsafe_libyaml::YAML_SCALAR_EVENT => {
                let bytes = std::slice::from_raw_parts(data.scalar.value, data.scalar.length as usize);
                let quoted = data.scalar.style != unsafe_libyaml::YAML_PLAIN_SCALAR_STYLE;
                (
                    EventKind::Scalar { text: String::from_utf8_lossy(bytes).into_owned(), quoted },
                    data.scalar.anchor,
                    data.scalar.tag,
                )
            }
            unsafe_libyaml::YAML_ALIAS_EVENT => (EventKind::Alias, data.alias.anchor, none),
            unsafe_libyaml::YAML_SEQUENCE_START_EVENT => {
                (EventKind::Sequence, data.sequence_start.anchor, data.sequence_start.tag)
            }
            unsafe_libyaml::YAML_MAPPING_START_EVENT => {
                (EventKind::Mapping, data.mapping_start.anchor, data.mapping_start.tag)
            }
            unsafe_libyaml::YAML_DOCUMENT_START_EVENT => (EventKind::Document, none, none),
            _ => (EventKind::Boundary, none, none),
        };
        Event { kind, anchor: text(anchor), tag: text(tag), line: event.start_mark.line + 1 }
    }
}
