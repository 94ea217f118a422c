//! Conditional requests to stores that are more or less compatible with S3.
//!
//! | the store | terrane |
//! | --- | --- |
//! | takes only a bare ETag, as Ceph RGW and DigitalOcean Spaces do | leaves the quotes out |
//! | refuses the header, in whatever form | looks at the object, then sends the request without it |
//! | ignores the header | looks first, as it does in every store but Amazon's |
//!
//! A refusal is believed only if the object has really changed. So no write depends on knowing the store beforehand,
//! and none fails for the form of its condition. Looking first leaves a short race, which the header closes if it can.

use parking_lot::Mutex;

use crate::Result;
use crate::client::{Request, Response};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Form {
    Quoted,
    Bare,
    Omitted,
}

/// An object as a look at it shows it.
#[derive(PartialEq)]
pub enum Seen {
    Absent,
    /// Its ETag, without quotes.
    Version(String),
    /// As when the policy hides which objects are absent.
    Unknown,
}

impl Seen {
    pub fn in_reply(head: &Response) -> Self {
        match head.status {
            200..300 => Self::Version(version_in(head)),
            404 => Self::Absent,
            _ => Self::Unknown,
        }
    }

    fn contradicts(&self, expected: &Self) -> bool {
        *self != Self::Unknown && self != expected
    }
}

/// A proxy that compresses a reply marks its ETag as weak.
pub fn version_in(response: &Response) -> String {
    response.header("etag").unwrap_or_default().trim_start_matches("W/").trim_matches('"').to_owned()
}

/// The two requests that a condition needs.
pub trait Target {
    fn send(&self, request: &Request<'_>) -> Result<Response>;

    fn look(&self) -> Result<Seen>;
}

pub struct Conditions {
    looks_first: bool,
    /// What the store has been seen to need for `If-Match`. Some take it on a write and not on a delete.
    on_writes: Mutex<Form>,
    on_deletes: Mutex<Form>,
}

impl Conditions {
    pub fn new(is_amazon: bool) -> Self {
        Self { looks_first: !is_amazon, on_writes: Mutex::new(Form::Quoted), on_deletes: Mutex::new(Form::Quoted) }
    }

    /// Nothing if the object is not at this version.
    pub fn if_version(&self, target: &dyn Target, request: &Request<'_>, version: &str) -> Result<Option<Response>> {
        let expected = Seen::Version(version.into());
        let learnt = if request.method == "DELETE" { &self.on_deletes } else { &self.on_writes };
        let first = if version.is_empty() { Form::Omitted } else { *learnt.lock() };
        if (self.looks_first || first == Form::Omitted) && target.look()?.contradicts(&expected) {
            return Ok(None);
        }
        let forms = [(Form::Quoted, format!("\"{version}\"")), (Form::Bare, version.to_owned())];
        for (form, tag) in forms.into_iter().filter(|(form, _)| *form >= first) {
            let response = target.send(&request.clone().header("if-match", tag))?;
            if !may_be_about_the_condition(&response) {
                *learnt.lock() = form;
                return Ok(unless_overtaken(response));
            }
            match target.look()? {
                seen if seen == expected => {}
                Seen::Unknown => return Ok(unless_overtaken(response)),
                _ => return Ok(None),
            }
        }
        let response = target.send(request)?;
        if response.is_success() && !version.is_empty() {
            *learnt.lock() = Form::Omitted;
        }
        Ok(Some(response))
    }

    /// Nothing if the object exists. A lock has to be `atomic`, but a state is better written with a look in place of
    /// the condition than not at all.
    pub fn if_absent(&self, target: &dyn Target, request: &Request<'_>, atomic: bool) -> Result<Option<Response>> {
        if self.looks_first && target.look()?.contradicts(&Seen::Absent) {
            return Ok(None);
        }
        let response = target.send(&request.clone().header("if-none-match", "*"))?;
        if atomic || !may_be_about_the_condition(&response) {
            return Ok(unless_overtaken(response));
        }
        match target.look()? {
            Seen::Version(_) => Ok(None),
            Seen::Unknown if response.status == 412 => Ok(None),
            _ => target.send(request).map(Some),
        }
    }
}

fn may_be_about_the_condition(response: &Response) -> bool {
    matches!(response.status, 400 | 412 | 501)
}

fn unless_overtaken(response: Response) -> Option<Response> {
    if matches!(response.status, 409 | 412) { None } else { Some(response) }
}
