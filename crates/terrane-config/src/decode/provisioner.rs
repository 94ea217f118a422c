//! `provisioner` and `connection` blocks.

use terrane_base::{Code, Diagnostic, Diagnostics};
use terrane_syntax::{Attribute, Block, Body, Content, Schema};

use super::Decoder;
use crate::{Connection, OnFailure, Provisioner, ProvisionerWhen, free_traversals};

const PROVISIONER: Schema = Schema {
    optional: &["when", "on_failure"],
    blocks: &[("connection", &[]), ("_", &[]), ("lifecycle", &[])],
    ..Schema::EMPTY
};

const TYPES: [&str; 3] = ["local-exec", "remote-exec", "file"];

impl Decoder {
    /// The connection and provisioners of a resource or `removed` block.
    pub(super) fn provisioners(&mut self, content: &Content) -> (Option<Connection>, Vec<Provisioner>) {
        let connection = self.connection(content);
        let provisioners: Vec<_> = content.blocks_of("provisioner").map(|block| self.provisioner(block)).collect();
        let at_destroy: Vec<_> = provisioners.iter().filter(|it| it.when == ProvisionerWhen::Destroy).collect();
        for provisioner in &at_destroy {
            self.check_self_contained(&provisioner.body);
        }
        if !at_destroy.is_empty() {
            for connection in connection.iter().chain(at_destroy.iter().flat_map(|it| &it.connection)) {
                self.check_self_contained(&connection.body);
            }
        }
        (connection, provisioners)
    }

    fn provisioner(&mut self, block: &Block) -> Provisioner {
        let (content, rest) = self.partial_content(&block.body, &PROVISIONER);
        self.reserved_blocks(&content, &["lifecycle"], "provisioner");
        let type_name = block.labels[0].text.clone();
        if !TYPES.contains(&&*type_name) {
            self.report(
                Diagnostic::error(Code::UnknownProvisioner, "Unknown provisioner type")
                    .detail(format!("There is no {type_name:?} provisioner."))
                    .at(&block.header)
                    .suggest(&type_name, TYPES)
                    .help("The provisioners are local-exec, remote-exec and file."),
            );
        }
        let when = [("create", ProvisionerWhen::Create), ("destroy", ProvisionerWhen::Destroy)];
        let on_failure = [("fail", OnFailure::Fail), ("continue", OnFailure::Continue)];
        Provisioner {
            type_name,
            body: self.with_escaped(&content, rest),
            connection: self.connection(&content),
            when: self.keyword(&content, "when", when),
            on_failure: self.keyword(&content, "on_failure", on_failure),
            span: block.header.clone(),
        }
    }

    /// The first choice is the default.
    fn keyword<T: Copy>(&mut self, content: &Content, name: &str, choices: [(&str, T); 2]) -> T {
        let [(usual, default), (other, _)] = choices;
        let Some(expr) = content.expr(name).map(|expr| self.unquoted(expr, "keywords")) else { return default };
        let chosen = choices.iter().find(|(word, _)| expr.as_keyword() == Some(word)).ok_or_else(|| {
            Diagnostic::error(Code::InvalidKeyword, format!("Invalid \"{name}\" keyword"))
                .detail(format!("`{name}` takes one of two words, and cannot be computed."))
                .at(expr.span())
                .help(format!("Write `{usual}` or `{other}`."))
        });
        self.diagnostics.keep(chosen).map_or(default, |(_, choice)| *choice)
    }

    fn connection(&mut self, content: &Content) -> Option<Connection> {
        let block = self.single(content, "connection")?;
        Some(Connection { body: block.body.clone(), span: block.header.clone() })
    }

    fn check_self_contained(&mut self, body: &Body) {
        for used in arguments(body).iter().flat_map(|argument| free_traversals(&argument.value)) {
            let first = used.attribute(0).map(|name| &**name);
            if let ("self" | "path" | "terraform" | "tofu", _) | ("count", Some("index")) | ("each", Some("key")) =
                (&*used.root, first)
            {
                continue;
            }
            self.report(
                Diagnostic::error(Code::DestroyProvisionerReference, "Invalid reference from destroy provisioner")
                    .detail(
                        "What runs at destruction can use only `self`, `count.index` and `each.key`, \
                         since anything else may be gone by then.",
                    )
                    .at(&used.span())
                    .help("Keep the value in an argument of the resource, and read it from `self`."),
            );
        }
    }
}

/// Mistakes in the body's form are reported when it is read against its schema.
fn arguments(body: &Body) -> Vec<Attribute> {
    body.just_attributes(&mut Diagnostics::new())
}
