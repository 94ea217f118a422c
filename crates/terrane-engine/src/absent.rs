//! Stored objects whose provider configuration is gone, and the configurations that the user may name in its place.

use std::str::FromStr;

use terrane_base::addr::{InstanceKey, ProviderConfigAddr};
use terrane_base::{Code, Diagnostic};
use terrane_config::Config;

/// How many configurations an error offers.
const MOST_OFFERED: usize = 5;

/// `-stand-in=ABSENT=PRESENT`. Each side is written as [`short_name`] gives it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Substitution {
    pub absent: String,
    pub present: String,
}

impl FromStr for Substitution {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        // A key may hold `=` too.
        let is_divider = |&at: &usize| !text[..at].contains('[') || text[..at].ends_with("\"]");
        match text.match_indices('=').map(|(at, _)| at).find(is_divider) {
            Some(at) if at > 0 && at + 1 < text.len() => {
                Ok(Self { absent: text[..at].to_owned(), present: text[at + 1..].to_owned() })
            }
            _ => Err(Diagnostic::error(Code::StandIn, format!("Invalid -stand-in {text:?}"))
                .detail("It takes two provider configurations: the one that is gone, and the one to use for it.")
                .help("Give them as the error about the missing one does, such as -stand-in=aws.west=aws")),
        }
    }
}

/// Such as `aws`, `module.m.aws.west` or `aws.site["north"]`.
pub(crate) fn short_name(addr: &ProviderConfigAddr, key: &InstanceKey) -> String {
    let alias = addr.alias.as_ref().map(|alias| format!(".{alias}")).unwrap_or_default();
    format!("{}{}{alias}{key}", addr.module.prefix(), addr.source.type_name)
}

/// The configurations of the same provider that can be used, with the root module's default first.
pub(crate) fn candidates(config: &Config, absent: &ProviderConfigAddr) -> Vec<ProviderConfigAddr> {
    let blocks = config.provider_blocks().map(|(addr, _)| addr);
    let mut all: Vec<_> = blocks.filter(|addr| addr.source.same_provider(&absent.source)).collect();
    let source = all.first().map_or(&absent.source, |first| &first.source);
    let default = ProviderConfigAddr::default_for(source.clone());
    all.retain(|addr| *addr != default);
    all.insert(0, default);
    all
}

/// The error with no way round it, which is what the peers give.
pub(crate) fn plain_error(addr: &ProviderConfigAddr) -> Diagnostic {
    Diagnostic::error(Code::ProviderConfigurationMissing, "Provider configuration not present")
        .detail(format!(
            "The state holds objects that were made through {addr}. That provider block is no longer in the \
             configuration, and they cannot be read or destroyed without its settings."
        ))
        .help("Put the provider block back until they are destroyed, then remove it.")
}

pub(crate) fn configuration(config: &Config, addr: &ProviderConfigAddr) -> Diagnostic {
    let present = candidates(config, addr).into_iter().map(|candidate| {
        let is_keyed = config.provider_block(&candidate).is_some_and(|block| block.for_each.is_some());
        short_name(&candidate, &if is_keyed { InstanceKey::Str("KEY".into()) } else { InstanceKey::None })
    });
    let mut error = plain_error(addr);
    error.help.extend(offer(&short_name(addr, &InstanceKey::None), present));
    error.help("To leave them running, forget them with a `removed` block that has `destroy = false`.")
}

/// The advice for a key that has left a provider's `for_each`, if any other is left.
pub(crate) fn offer_instances<'k>(
    addr: &ProviderConfigAddr,
    absent: &InstanceKey,
    present: impl Iterator<Item = &'k InstanceKey>,
) -> Option<String> {
    offer(&short_name(addr, absent), present.map(|key| short_name(addr, key)))
}

fn offer(absent: &str, present: impl Iterator<Item = String>) -> Option<String> {
    let flag = |present: String| format!("\n  -stand-in='{}'", format!("{absent}={present}").replace('\'', "'\\''"));
    let flags: String = present.take(MOST_OFFERED).map(flag).collect();
    if flags.is_empty() {
        return None;
    }
    Some(format!("Or name a configuration that reaches the same account and region, by adding one of:{flags}"))
}
