//! Reading the XML replies of S3, STS and Azure.

use roxmltree::{Document, Node};
use terrane_base::{Code, Diagnostic};

use crate::Result;

pub fn parse(body: &[u8]) -> Result<Document<'_>> {
    let document = str::from_utf8(body).ok().and_then(|text| Document::parse(text).ok());
    document.ok_or_else(|| {
        Diagnostic::error(Code::StoreReply, "The state store's reply is unreadable")
            .detail("It should be XML, and is not.")
            .help("Check that the endpoint is the service's own, and not a login page or a proxy's.")
            .into()
    })
}

pub fn all<'a, 'i>(node: Node<'a, 'i>, name: &'a str) -> impl Iterator<Item = Node<'a, 'i>> {
    node.descendants().filter(move |node| node.tag_name().name() == name)
}

/// The text of the first element of that name, unless it is empty.
pub fn text<'a>(node: Node<'a, '_>, name: &'a str) -> Option<&'a str> {
    all(node, name).next()?.text()
}

#[derive(Default)]
pub struct ErrorReply {
    /// Empty if the body is no error.
    pub code: String,
    /// It starts with the code.
    pub message: String,
}

pub fn error(body: &[u8]) -> ErrorReply {
    let Ok(document) = parse(body) else { return Default::default() };
    let [code, message] = ["Code", "Message"].map(|name| text(document.root(), name).unwrap_or_default());
    ErrorReply { code: code.to_owned(), message: format!("{code}: {message}") }
}

pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('\r', "&#13;").replace('\n', "&#10;")
}
