//! The `encryption` block and `TF_ENCRYPTION`, as OpenTofu defines them.

use std::collections::BTreeMap;
use std::sync::Arc;

use terrane_backend::{Argument, Settings};
use terrane_base::{Code, Diagnostic, Diagnostics, Name};
use terrane_config::Module;
use terrane_eval::{Bindings, Scope, evaluate};
use terrane_state::encryption::{self, Encryption, KeyProvider, Method, Pbkdf2};
use terrane_syntax::{Block, Body, Content, Expr, Schema, decode_source, parse_file};
use terrane_value::Value;

use super::arguments::{Secrets, Table, read_into};
use crate::Environment;

/// How each kind of file is encrypted. No key is derived or fetched until it is used.
#[derive(Clone, Default)]
pub struct Keys {
    /// Also for the journal, the history and backups.
    pub state: Encryption,
    /// `plan.seal(bytes)` and `plan.open(bytes, name)` pass the bytes through when nothing is configured.
    pub plan: Encryption,
    pub(crate) remote_state: Encryption,
}

const TOP: Schema = Schema {
    blocks: &[
        ("key_provider", &["type", "name"]),
        ("method", &["type", "name"]),
        ("state", &[]),
        ("plan", &[]),
        ("remote_state_data_sources", &[]),
    ],
    ..Schema::EMPTY
};
const TARGET: Schema = Schema { optional: &["method", "enforced"], blocks: &[("fallback", &[])], ..Schema::EMPTY };
const SOURCES: Schema =
    Schema { blocks: &[("default", &[]), ("remote_state_data_source", &["name"])], ..Schema::EMPTY };

const ALIAS: &str = "encrypted_metadata_alias";
const PBKDF2: Table = &[
    ("passphrase", Argument::Text),
    ("iterations", Argument::Number),
    ("hash_function", Argument::Text),
    ("key_length", Argument::Number),
    ("salt_length", Argument::Number),
    ("chain", Argument::Refused("Give the passphrase through a variable or TF_ENCRYPTION.")),
];

impl Keys {
    pub(crate) fn of(root: &Module, scope: &dyn Scope, environment: &Environment) -> Result<Self, Diagnostics> {
        let mut reader =
            Reader { scope, diagnostics: Diagnostics::new(), keys: BTreeMap::new(), methods: BTreeMap::new() };
        let mut bodies: Vec<Body> = root.encryption.iter().map(|block| block.body.clone()).collect();
        if let Some(text) = environment.text("TF_ENCRYPTION").filter(|text| !text.trim().is_empty()) {
            let name = if text.trim_start().starts_with('{') { "TF_ENCRYPTION.json" } else { "TF_ENCRYPTION" };
            bodies.push(parse_file(&decode_source(name, text.into())?, &mut reader.diagnostics));
        }
        let layers: Vec<Content> = bodies.iter().map(|body| body.content(&TOP, &mut reader.diagnostics)).collect();
        match reader.read(&layers) {
            Some(keys) if !reader.diagnostics.has_errors() => Ok(keys),
            _ => Err(reader.diagnostics),
        }
    }
}

struct Reader<'a> {
    scope: &'a dyn Scope,
    diagnostics: Diagnostics,
    /// Both by address, such as `key_provider.pbkdf2.main`.
    keys: BTreeMap<String, Arc<encryption::Keys>>,
    methods: BTreeMap<String, Method>,
}

impl Reader<'_> {
    /// Later layers override earlier ones.
    fn read(&mut self, layers: &[Content]) -> Option<Keys> {
        for (address, block) in self.merged(layers, "key_provider") {
            let keys = self.key_provider(&address, &block);
            self.keys.insert(address, self.diagnostics.keep(keys)?);
        }
        for (address, block) in self.merged(layers, "method") {
            let method = self.method(&block)?;
            self.methods.insert(address, method);
        }
        let state = self.target(layers, "state")?;
        let plan = self.target(layers, "plan")?;
        let sources = layers.iter().flat_map(|layer| layer.blocks_of("remote_state_data_sources"));
        let sources: Vec<Content> = sources.map(|block| block.body.content(&SOURCES, &mut self.diagnostics)).collect();
        // Each remote state is opened by whichever of these methods has its key.
        let mut remote_state = self.target(&sources, "default")?;
        if remote_state.is_empty() {
            remote_state.push(Method::Unencrypted);
        }
        for (_, block) in self.merged(&sources, "remote_state_data_source") {
            let content = block.body.content(&TARGET, &mut self.diagnostics);
            remote_state.extend(self.chain(&content)?);
        }
        Some(Keys {
            state: Encryption::new(state),
            plan: Encryption::new(plan),
            remote_state: Encryption::new(remote_state),
        })
    }

    /// The blocks of one kind by address, each with the bodies of all layers.
    fn merged(&mut self, layers: &[Content], kind: &str) -> BTreeMap<String, Block> {
        let mut merged = BTreeMap::<String, Block>::new();
        for layer in layers {
            let mut seen = Vec::new();
            for block in layer.blocks_of(kind) {
                let address =
                    block.labels.iter().fold(kind.to_owned(), |address, label| format!("{address}.{}", label.text));
                if seen.contains(&address) {
                    self.diagnostics.push(invalid(format!("{address} is declared twice.")).at(&block.header));
                }
                seen.push(address.clone());
                let merge = |base: &mut Block| base.body = base.body.overridden_by(&block.body);
                merged.entry(address).and_modify(merge).or_insert_with(|| block.clone());
            }
        }
        merged
    }

    fn key_provider(&self, address: &str, block: &Block) -> Result<Arc<encryption::Keys>, Diagnostics> {
        type Build = fn(&Settings) -> Result<Box<dyn KeyProvider>, Diagnostic>;
        let (table, build): (Table, Build) = match &*block.labels[0].text {
            "pbkdf2" => (PBKDF2, pbkdf2),
            #[cfg(feature = "stores")]
            "aws_kms" => (terrane_remote::aws::KMS_ARGUMENTS, terrane_remote::aws::kms_key_provider),
            other => return Err(unsupported("key provider", other, "pbkdf2 and aws_kms").at(&block.header).into()),
        };
        let mut settings = Settings::default();
        read_into(
            &mut settings,
            &block.body,
            &[table, &[(ALIAS, Argument::Text)]].concat(),
            self.scope,
            Secrets::Allowed,
        )?;
        let provider = build(&settings).map_err(|error| error.at(&block.header))?;
        Ok(encryption::Keys::new(settings.text(ALIAS).unwrap_or(address).to_owned(), provider))
    }

    fn method(&mut self, block: &Block) -> Option<Method> {
        match &*block.labels[0].text {
            "unencrypted" => {
                block.body.content(&Schema::EMPTY, &mut self.diagnostics);
                Some(Method::Unencrypted)
            }
            "aes_gcm" => {
                let shape = Schema { required: &["keys"], optional: &["aad"], ..Schema::EMPTY };
                let content = block.body.content(&shape, &mut self.diagnostics);
                let keys = named(content.expr("keys")?, "key_provider", &self.keys, self.scope, &mut self.diagnostics)?;
                let Some(aad) = content.expr("aad") else { return Some(Method::AesGcm { keys, aad: Vec::new() }) };
                let value = evaluate(aad, self.scope, &mut self.diagnostics).unmarked_deep();
                let bytes = value
                    .as_slice()
                    .and_then(|items| items.iter().map(|item| u8::try_from(item.as_i64()?).ok()).collect());
                let bytes =
                    bytes.ok_or_else(|| invalid("`aad` must be a list of numbers from 0 to 255.").at(aad.span()));
                Some(Method::AesGcm { keys, aad: self.diagnostics.keep(bytes)? })
            }
            other => {
                self.diagnostics.keep(Err(unsupported("method", other, "aes_gcm and unencrypted").at(&block.header)))
            }
        }
    }

    /// The methods of a `state`, `plan` or `default` block; none if there is no such block.
    fn target(&mut self, layers: &[Content], kind: &str) -> Option<Vec<Method>> {
        let Some(block) = self.merged(layers, kind).remove(kind) else { return Some(Vec::new()) };
        let content = block.body.content(&TARGET, &mut self.diagnostics);
        let methods = self.chain(&content)?;
        // What the configuration enforces, the environment cannot relax.
        let mut enforced = false;
        for layer in layers.iter().flat_map(|layer| layer.blocks_of(kind)) {
            if let Some(expr) = layer.body.content(&TARGET, &mut Diagnostics::new()).expr("enforced") {
                let flag = evaluate(expr, self.scope, &mut self.diagnostics).unmarked().as_bool();
                enforced |= self
                    .diagnostics
                    .keep(flag.ok_or_else(|| invalid("`enforced` must be true or false.").at(expr.span())))?;
            }
        }
        let fault = if content.expr("method").is_none() {
            format!("The `{kind}` block names no method, here or in TF_ENCRYPTION.")
        } else if enforced && methods.iter().any(|method| matches!(method, Method::Unencrypted)) {
            format!("Encryption of the {kind} is enforced, so the unencrypted method is forbidden.")
        } else {
            return Some(methods);
        };
        self.diagnostics.push(invalid(fault).at(&block.header));
        None
    }

    /// A block's method, then those of its nested `fallback` blocks.
    fn chain(&mut self, content: &Content) -> Option<Vec<Method>> {
        let mut methods = Vec::new();
        if let Some(expr) = content.expr("method") {
            methods.push(named(expr, "method", &self.methods, self.scope, &mut self.diagnostics)?);
        }
        for fallback in content.blocks_of("fallback") {
            let content = fallback.body.content(&TARGET, &mut self.diagnostics);
            methods.extend(self.chain(&content)?);
        }
        Some(methods)
    }
}

/// Evaluates an expression in which `ROOT.TYPE.NAME` stands for one of `declared`.
fn named<T: Clone>(
    expr: &Expr,
    root: &str,
    declared: &BTreeMap<String, T>,
    outer: &dyn Scope,
    diagnostics: &mut Diagnostics,
) -> Option<T> {
    let mut by_type = BTreeMap::<&str, Vec<(&str, Value)>>::new();
    for address in declared.keys() {
        let (type_name, name) = address[root.len() + 1..].split_once('.')?;
        by_type.entry(type_name).or_default().push((name, Value::string(address.as_str())));
    }
    let all = Value::object(by_type.into_iter().map(|(type_name, names)| (type_name, Value::object(names))));
    let mut faults = Diagnostics::new();
    let value = evaluate(expr, &Bindings { outer, names: &[(Name::from(root), all)] }, &mut faults).unmarked();
    let found = value.as_str().and_then(|address| declared.get(address)).cloned();
    if found.is_none() && !faults.has_errors() {
        faults.push(invalid(format!("This must refer to a `{root}` block, as in `{root}.TYPE.NAME`.")).at(expr.span()));
    }
    diagnostics.extend(faults);
    found
}

fn pbkdf2(settings: &Settings) -> Result<Box<dyn KeyProvider>, Diagnostic> {
    let passphrase =
        settings.text("passphrase").ok_or_else(|| invalid("The pbkdf2 key provider needs a `passphrase`."))?;
    let defaults = Pbkdf2::new(passphrase.to_owned());
    let provider = Pbkdf2 {
        iterations: settings.number("iterations").unwrap_or(defaults.iterations),
        hash_function: settings.text("hash_function").unwrap_or(&defaults.hash_function).to_owned(),
        key_length: settings.number("key_length").unwrap_or(defaults.key_length),
        salt_length: settings.number("salt_length").unwrap_or(defaults.salt_length),
        ..defaults
    };
    provider.check()?;
    Ok(Box::new(provider))
}

fn invalid(detail: impl Into<String>) -> Diagnostic {
    Diagnostic::error(Code::EncryptionConfig, "Invalid encryption configuration").detail(detail)
}

fn unsupported(what: &str, name: &str, supported: &str) -> Diagnostic {
    Diagnostic::error(Code::EncryptionUnsupported, format!("Unsupported encryption {what}"))
        .detail(format!("terrane does not support {name:?}; it has {supported}."))
        .help("Use OpenTofu to move the state to one of those, with the present one as a `fallback`.")
}
