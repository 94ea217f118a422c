//! Conditional requests to stores that are more or less compatible with S3.
//!
//! | the store | terrane |
//! | --- | --- |
//! | takes only a bare ETag, as Ceph RGW and DigitalOcean Spaces do | leaves the quotes out |
//! | refuses the header, in whatever form | looks at the object, then sends the request without it |
//! | ignores the header | looks first, as it does in every store but Amazon's |
//! | gives no ETag, or another one for each kind of request | reads the object, and compares its content |
//!
//! A refusal is believed only if the object has really changed. So no write depends on knowing the store beforehand,
//! and none fails for the form of its condition. Looking first leaves a short race, which the header closes if it can.

use parking_lot::Mutex;

use crate::Result;
use crate::client::{Request, Response, md5_base64};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Form {
    Quoted,
    Bare,
    Omitted,
}

/// What a run knows of an object that it has read or written.
pub struct Version<'a> {
    /// The ETag that came with it, which may be empty.
    tag: &'a str,
    digest: &'a str,
}

impl<'a> Version<'a> {
    pub fn spell(tag: &str, content: &[u8]) -> String {
        format!("{tag} {}", md5_base64(content))
    }

    pub fn parse(text: &'a str) -> Self {
        let (tag, digest) = text.rsplit_once(' ').unwrap_or((text, ""));
        Self { tag, digest }
    }

    /// Whether the object is still at this version. Nothing if the store does not say.
    fn is_current(&self, target: &dyn Target) -> Result<Option<bool>> {
        Ok(match target.look()? {
            Seen::Unknown => None,
            Seen::Absent => Some(false),
            Seen::Tag(tag) if !tag.is_empty() && tag == self.tag => Some(true),
            Seen::Tag(_) => Some(target.content()?.is_some_and(|content| md5_base64(&content) == self.digest)),
        })
    }
}

/// An object as a look at it shows it.
pub enum Seen {
    Absent,
    /// Its ETag, without quotes.
    Tag(String),
    /// As when the policy hides which objects are absent.
    Unknown,
}

impl Seen {
    pub fn in_reply(head: &Response) -> Self {
        match head.status {
            200..300 => Self::Tag(tag_in(head)),
            404 => Self::Absent,
            _ => Self::Unknown,
        }
    }
}

/// A proxy that compresses a reply marks its ETag as weak.
pub fn tag_in(response: &Response) -> String {
    response.header("etag").unwrap_or_default().trim_start_matches("W/").trim_matches('"').to_owned()
}

/// The requests that a condition needs.
pub trait Target {
    fn send(&self, request: &Request<'_>) -> Result<Response>;

    fn look(&self) -> Result<Seen>;

    fn content(&self) -> Result<Option<Vec<u8>>>;
}

pub struct Conditions {
    is_amazon: bool,
    /// What the store has been seen to need for `If-Match`. Some take it on a write and not on a delete.
    on_writes: Mutex<Form>,
    on_deletes: Mutex<Form>,
}

impl Conditions {
    pub fn new(is_amazon: bool) -> Self {
        Self { is_amazon, on_writes: Mutex::new(Form::Quoted), on_deletes: Mutex::new(Form::Quoted) }
    }

    /// Nothing if the object is not at this version.
    pub fn if_version(
        &self,
        target: &dyn Target,
        request: &Request<'_>,
        version: &Version<'_>,
    ) -> Result<Option<Response>> {
        let tag = version.tag;
        let learnt = if request.method == "DELETE" { &self.on_deletes } else { &self.on_writes };
        let first = if tag.is_empty() { Form::Omitted } else { *learnt.lock() };
        if (!self.is_amazon || first == Form::Omitted) && version.is_current(target)? == Some(false) {
            return Ok(None);
        }
        let forms = [(Form::Quoted, format!("\"{tag}\"")), (Form::Bare, tag.to_owned())];
        for (form, tag) in forms.into_iter().filter(|(form, _)| *form >= first) {
            let response = target.send(&request.clone().header("if-match", tag))?;
            if !self.may_be_about_the_condition(&response) {
                *learnt.lock() = form;
                return Ok(unless_overtaken(response));
            }
            match version.is_current(target)? {
                Some(true) => {}
                Some(false) => return Ok(None),
                None => return Ok(unless_overtaken(response)),
            }
        }
        let response = target.send(request)?;
        if response.is_success() && !tag.is_empty() {
            *learnt.lock() = Form::Omitted;
        }
        Ok(Some(response))
    }

    /// Nothing if the object exists. A lock has to be `atomic`, but a state is better written with a look in place of
    /// the condition than not at all.
    pub fn if_absent(&self, target: &dyn Target, request: &Request<'_>, atomic: bool) -> Result<Option<Response>> {
        if !self.is_amazon && matches!(target.look()?, Seen::Tag(_)) {
            return Ok(None);
        }
        let response = target.send(&request.clone().header("if-none-match", "*"))?;
        if atomic || !self.may_be_about_the_condition(&response) {
            return Ok(unless_overtaken(response));
        }
        match target.look()? {
            Seen::Tag(_) => Ok(None),
            Seen::Unknown if response.status == 412 => Ok(None),
            _ => target.send(request).map(Some),
        }
    }

    fn may_be_about_the_condition(&self, response: &Response) -> bool {
        matches!(response.status, 400 | 412 | 501) || (!self.is_amazon && matches!(response.status, 403 | 405 | 409))
    }
}

fn unless_overtaken(response: Response) -> Option<Response> {
    if matches!(response.status, 409 | 412) { None } else { Some(response) }
}
