//! A request, and its address as it may be shown.

use base64::prelude::{BASE64_STANDARD, Engine};
use md5::{Digest, Md5};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

#[derive(Clone)]
pub struct Request<'a> {
    pub method: &'a str,
    pub url: String,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: &'a [u8],
}

impl<'a> Request<'a> {
    pub fn new(method: &'a str, url: impl Into<String>) -> Self {
        Self { method, url: url.into(), headers: Vec::new(), body: &[] }
    }

    #[must_use]
    pub fn query<V: AsRef<str>>(mut self, name: &str, value: impl Into<Option<V>>) -> Self {
        if let Some(value) = value.into() {
            self.url = format!(
                "{}{}{name}={}",
                self.url,
                if self.url.contains('?') { '&' } else { '?' },
                escape(value.as_ref())
            );
        }
        self
    }

    #[must_use]
    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.push((name.to_ascii_lowercase(), value.into()));
        self
    }

    #[must_use]
    pub fn headers<N: AsRef<str>, V: Into<String>>(self, headers: impl IntoIterator<Item = (N, V)>) -> Self {
        headers.into_iter().fold(self, |request, (name, value)| request.header(name.as_ref(), value))
    }

    #[must_use]
    pub fn body(self, content_type: &str, body: &'a [u8]) -> Self {
        Self { body, ..self.header("content-type", content_type) }
    }

    /// Adds the checksum by which the server refuses a body that was damaged on the way.
    #[must_use]
    pub fn checksummed(self) -> Self {
        let digest = BASE64_STANDARD.encode(Md5::digest(self.body));
        self.header("content-md5", digest)
    }

    /// The URL without its user and query, which may be credentials.
    pub fn place(&self) -> String {
        without_credentials(&self.url)
    }
}

pub fn without_credentials(url: &str) -> String {
    let url = url.split(['?', '#']).next().unwrap_or_default();
    let (scheme, rest) = url.split_once("://").unwrap_or(("", url));
    let authority_end = rest.find('/').unwrap_or(rest.len());
    let host_start = rest[..authority_end].rfind('@').map_or(0, |at| at + 1);
    format!("{scheme}://{}", &rest[host_start..])
}

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// For one segment of a path, or a value in a query.
pub fn escape(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_holds_no_user_and_no_query() {
        assert_eq!(without_credentials("https://me:p@ss@host:1/a@b?sig=x"), "https://host:1/a@b");
    }
}
