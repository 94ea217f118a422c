//! The arguments of provisioners and of `connection` blocks.

use std::sync::LazyLock;

use terrane_provider::{Attribute, Block};
use terrane_value::Type;

pub const KINDS: [&str; 3] = ["file", "local-exec", "remote-exec"];

pub fn schema(kind: &str) -> Option<&'static Block> {
    static SCHEMAS: LazyLock<[Block; 3]> = LazyLock::new(|| {
        let (text, required) = (|| Attribute::optional(Type::String), || Attribute::required(Type::String));
        let list = || Attribute::optional(Type::list(Type::String));
        let file = [("source", text()), ("content", text()), ("destination", required())];
        let local_exec = [
            ("command", required()),
            ("interpreter", list()),
            ("working_dir", text()),
            ("environment", Attribute::optional(Type::map(Type::String))),
            ("quiet", Attribute::optional(Type::Bool)),
        ];
        let remote_exec = [("inline", list()), ("script", text()), ("scripts", list())];
        [Block::new(file, []), Block::new(local_exec, []), Block::new(remote_exec, [])]
    });
    SCHEMAS.get(KINDS.iter().position(|known| *known == kind)?)
}

/// Nothing is required, since a provisioner's block only adds to its resource's. WinRM's arguments are here so that
/// such a connection is refused for its type.
pub fn connection_schema() -> &'static Block {
    static SCHEMA: LazyLock<Block> = LazyLock::new(|| {
        let strings = "type host user password timeout script_path target_platform private_key certificate host_key \
            agent_identity proxy_scheme proxy_host proxy_user_name proxy_user_password bastion_host bastion_host_key \
            bastion_user bastion_password bastion_private_key bastion_certificate cacert";
        let groups = [
            (strings, Type::String),
            ("port proxy_port bastion_port", Type::Number),
            ("agent https insecure use_ntlm", Type::Bool),
        ];
        let attributes =
            groups.iter().flat_map(|(names, ty)| names.split(' ').map(|name| (name, Attribute::optional(ty.clone()))));
        Block::new(attributes, [])
    });
    &SCHEMA
}
