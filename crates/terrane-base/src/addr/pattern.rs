//! Addresses with `*` in their names and keys.
//!
//! No name holds a `*`, and no key is written `[*]`, so those are always wildcards. A quoted key is another matter:
//! `"/api/*"` is a real key, which the peers take as it stands. Such a key is *tentative*. It matches as a wildcard until
//! [`Pattern::notice`] is shown an instance that has that very key, and from then on means that key alone.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use super::parse::{Parsed, key, parts_with};
use super::{
    AddrError, BlockAddr, InstanceAddr, InstanceKey, ModuleInstance, ModulePath, Resource, ResourceMode, Target,
};
use crate::{Name, is_identifier, nearest, quote};

/// What `-target`, `-exclude` and `state list` take.
#[derive(Clone, PartialEq, Eq)]
pub enum Selector {
    Address(Target),
    Pattern(Pattern),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    calls: Vec<Step>,
    /// Without one, it stands for all that is in and below the modules.
    resource: Option<ResourcePattern>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct ResourcePattern {
    mode: ResourceMode,
    type_name: Name,
    step: Step,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Step {
    name: Name,
    key: KeyPattern,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
enum KeyPattern {
    #[default]
    Omitted,
    /// `[*]`: any key, or none.
    Any,
    Exact(InstanceKey),
    Tentative(Name),
    Wildcard(Name),
}

impl Selector {
    pub fn pattern(&self) -> Option<&Pattern> {
        match self {
            Self::Address(_) => None,
            Self::Pattern(pattern) => Some(pattern),
        }
    }

    pub fn contains(&self, addr: &InstanceAddr) -> bool {
        match self {
            Self::Address(target) => target.contains(addr),
            Self::Pattern(pattern) => pattern.contains(addr),
        }
    }

    /// Whether some instance of the block could be in the set.
    pub fn touches(&self, block: &BlockAddr) -> bool {
        match self {
            Self::Address(target) => target.touches(block),
            Self::Pattern(pattern) => pattern.touches(block),
        }
    }
}

impl From<Pattern> for Selector {
    /// A pattern with no wildcard left is an address.
    fn from(pattern: Pattern) -> Self {
        if pattern.steps().all(|step| matches!(step.key, KeyPattern::Omitted | KeyPattern::Exact(_)))
            && let Ok(target) = pattern.to_string().parse()
        {
            return Self::Address(target);
        }
        Self::Pattern(pattern)
    }
}

impl Pattern {
    /// Nothing if it stands for whole modules.
    pub fn mode(&self) -> Option<ResourceMode> {
        self.resource.as_ref().map(|resource| resource.mode)
    }

    pub fn contains(&self, addr: &InstanceAddr) -> bool {
        self.names(&addr.module, &addr.resource)
            && self.admits(&addr.module)
            && self.resource.as_ref().is_none_or(|it| it.step.key.matches(&addr.key))
    }

    /// Whether some instance of the block could be in the set.
    pub fn touches(&self, block: &BlockAddr) -> bool {
        self.names_calls(block.module.calls().iter()) && self.names_resource(&block.resource)
    }

    /// Whether it stands for whole modules, and this is one of them or lies below one.
    pub fn holds_module(&self, path: &ModulePath) -> bool {
        self.resource.is_none() && self.names_calls(path.calls().iter())
    }

    /// Whether the keys of the module instance fit. As in a plain address, only the last call may leave its key out.
    pub fn admits(&self, module: &ModuleInstance) -> bool {
        self.calls.iter().zip(module.steps()).enumerate().all(|(depth, (call, step))| {
            let is_last = self.resource.is_none() && depth + 1 == self.calls.len();
            if call.key == KeyPattern::Omitted && !is_last && !call.name.contains('*') {
                return step.key.is_none();
            }
            call.key.matches(&step.key)
        })
    }

    pub fn is_tentative(&self) -> bool {
        self.steps().any(|step| matches!(step.key, KeyPattern::Tentative(_)))
    }

    /// Takes as it stands each tentative key that this instance has.
    pub fn notice(&mut self, addr: &InstanceAddr) {
        self.notice_module(&addr.module);
        if self.names(&addr.module, &addr.resource)
            && let Some(resource) = &mut self.resource
        {
            resource.step.key.notice(&addr.key);
        }
    }

    pub fn notice_module(&mut self, module: &ModuleInstance) {
        for (call, step) in self.calls.iter_mut().zip(module.steps()) {
            if !fits(&call.name, &step.call) {
                return;
            }
            call.key.notice(&step.key);
        }
    }

    /// With each tentative key taken as it stands.
    pub fn narrowest(&self) -> Self {
        self.deciding(|text| KeyPattern::Exact(InstanceKey::Str(text)))
    }

    /// With each tentative key taken as a wildcard.
    pub fn widest(&self) -> Self {
        self.deciding(KeyPattern::Wildcard)
    }

    /// With `[*]` for each index of a `count`.
    pub fn for_any_index(&self) -> Self {
        self.with_keys(|key| match key {
            KeyPattern::Exact(InstanceKey::Int(_)) => KeyPattern::Any,
            key => key,
        })
    }

    /// The patterns that differ from this one by a few letters of one name, so as to fit one of `names`.
    pub fn corrections(&self, names: &BTreeSet<&Name>) -> Vec<Self> {
        let mut corrections = Vec::new();
        for position in 0..self.calls.len() + 2 {
            let mut corrected = self.clone();
            let Some(own) = corrected.names_mut().nth(position) else { break };
            let candidates = names.iter().flat_map(|name| shaped_like(own, name)).collect::<Vec<_>>();
            if let Some(meant) = nearest(own, &candidates) {
                *own = meant.as_str().into();
                corrections.push(corrected);
            }
        }
        corrections
    }

    fn names_mut(&mut self) -> impl Iterator<Item = &mut Name> {
        let of_resource = self.resource.iter_mut().flat_map(|it| [&mut it.type_name, &mut it.step.name]);
        self.calls.iter_mut().map(|call| &mut call.name).chain(of_resource)
    }

    fn deciding(&self, decide: fn(Name) -> KeyPattern) -> Self {
        self.with_keys(|key| match key {
            KeyPattern::Tentative(text) => decide(text),
            key => key,
        })
    }

    fn with_keys(&self, change: impl Fn(KeyPattern) -> KeyPattern) -> Self {
        let mut pattern = self.clone();
        for step in pattern.calls.iter_mut().chain(pattern.resource.as_mut().map(|it| &mut it.step)) {
            step.key = change(std::mem::take(&mut step.key));
        }
        pattern
    }

    fn steps(&self) -> impl Iterator<Item = &Step> {
        self.calls.iter().chain(self.resource.as_ref().map(|it| &it.step))
    }

    fn names(&self, module: &ModuleInstance, resource: &Resource) -> bool {
        self.names_calls(module.steps().iter().map(|step| &step.call)) && self.names_resource(resource)
    }

    fn names_calls<'a>(&self, calls: impl ExactSizeIterator<Item = &'a Name>) -> bool {
        let has_depth = calls.len() == self.calls.len() || (self.resource.is_none() && calls.len() > self.calls.len());
        has_depth && self.calls.iter().zip(calls).all(|(own, call)| fits(&own.name, call))
    }

    fn names_resource(&self, resource: &Resource) -> bool {
        self.resource.as_ref().is_none_or(|own| {
            own.mode == resource.mode
                && fits(&own.type_name, &resource.type_name)
                && fits(&own.step.name, &resource.name)
        })
    }
}

impl KeyPattern {
    fn matches(&self, key: &InstanceKey) -> bool {
        match self {
            Self::Omitted | Self::Any => true,
            Self::Exact(own) => own == key,
            Self::Tentative(own) | Self::Wildcard(own) => matches!(key, InstanceKey::Str(key) if fits(own, key)),
        }
    }

    fn notice(&mut self, key: &InstanceKey) {
        if let (Self::Tentative(own), InstanceKey::Str(text)) = (&*self, key)
            && own == text
        {
            *self = Self::Exact(key.clone());
        }
    }
}

/// Whether the text is the pattern with any run of characters for each `*`.
fn fits(pattern: &str, text: &str) -> bool {
    let Some((head, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, tail) = rest.rsplit_once('*').unwrap_or(("", rest));
    let Some(between) = text.strip_prefix(head).and_then(|text| text.strip_suffix(tail)) else { return false };
    middle.split('*').try_fold(between, |left, piece| Some(left.split_once(piece)?.1)).is_some()
}

/// The name, cut down to about the length of a pattern that starts or ends with its only `*`.
fn shaped_like(pattern: &str, name: &str) -> Vec<String> {
    let letters: Vec<char> = name.chars().collect();
    let own = pattern.chars().filter(|&letter| letter != '*').count();
    let lengths =
        [own, own + 1, own.saturating_sub(1)].into_iter().filter(|length| (3..=letters.len()).contains(length));
    match pattern.split_once('*') {
        None => vec![name.to_owned()],
        Some((_, "")) => lengths.map(|length| letters[..length].iter().chain(&['*']).collect()).collect(),
        Some(("", tail)) if !tail.contains('*') => {
            lengths.map(|length| ['*'].iter().chain(&letters[letters.len() - length..]).collect()).collect()
        }
        Some(_) => Vec::new(),
    }
}

/// Reads what follows a `[`, through the `]`.
fn key_pattern(text: &str) -> Parsed<(KeyPattern, &str)> {
    if let Some(rest) = text.trim_start().strip_prefix('*').and_then(|rest| rest.trim_start().strip_prefix(']')) {
        return Ok((KeyPattern::Any, rest));
    }
    Ok(match key(text)? {
        // `*.example.com` is a host name. It must not come to mean its neighbours once its own instance is gone.
        (InstanceKey::Str(text), rest) if text.contains('*') && !text.starts_with("*.") => {
            (KeyPattern::Tentative(text), rest)
        }
        (key, rest) => (KeyPattern::Exact(key), rest),
    })
}

fn pattern(text: &str) -> Parsed<Pattern> {
    let parts = parts_with(text, |name| is_identifier(&name.replace('*', "_")), key_pattern)?;
    let mut rest = &parts[..];
    let mut calls = Vec::new();
    while let [(word, KeyPattern::Omitted), (name, key), after @ ..] = rest
        && &**word == "module"
    {
        calls.push(Step { name: name.clone(), key: key.clone() });
        rest = after;
    }
    let (mode, rest) = match rest {
        [] => return Ok(Pattern { calls, resource: None }),
        [(word, KeyPattern::Omitted)] if &**word == "*" => return Ok(Pattern { calls, resource: None }),
        [(word, KeyPattern::Omitted), rest @ ..] if &**word == "data" => (ResourceMode::Data, rest),
        [(word, KeyPattern::Omitted), rest @ ..] if &**word == "ephemeral" => (ResourceMode::Ephemeral, rest),
        [(word, KeyPattern::Omitted), rest @ ..] if &**word == "resource" && rest.len() == 2 => {
            (ResourceMode::Managed, rest)
        }
        _ => (ResourceMode::Managed, rest),
    };
    let [(type_name, KeyPattern::Omitted), (name, key)] = rest else {
        return Err("a resource is written TYPE.NAME or data.TYPE.NAME, after any module.NAME, and a `*` spans no dot");
    };
    let step = Step { name: name.clone(), key: key.clone() };
    Ok(Pattern { calls, resource: Some(ResourcePattern { mode, type_name: type_name.clone(), step }) })
}

impl FromStr for Selector {
    type Err = AddrError;

    fn from_str(text: &str) -> Result<Self, AddrError> {
        if !text.contains('*') {
            return text.parse().map(Self::Address);
        }
        pattern(text).map(Self::from).map_err(|reason| AddrError::new(text, reason))
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Address(target) => target.fmt(f),
            Self::Pattern(pattern) => pattern.fmt(f),
        }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts: Vec<_> = self.calls.iter().map(|call| format!("module.{}{}", call.name, call.key)).collect();
        match &self.resource {
            Some(ResourcePattern { mode, type_name, step }) => {
                parts.push(format!("{}{}", Resource::new(*mode, type_name.clone(), step.name.clone()), step.key));
            }
            None if parts.is_empty() => parts.push("*".to_owned()),
            None => {}
        }
        f.write_str(&parts.join("."))
    }
}

impl fmt::Display for KeyPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Omitted => Ok(()),
            Self::Any => f.write_str("[*]"),
            Self::Exact(key) => key.fmt(f),
            Self::Tentative(text) | Self::Wildcard(text) => write!(f, "[{}]", quote(text)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selects(selector: &str, addr: &str) -> bool {
        let parsed: Selector = selector.parse().unwrap();
        assert_eq!(parsed.to_string().parse::<Selector>().unwrap(), parsed);
        parsed.contains(&addr.parse().unwrap())
    }

    #[test]
    fn a_star_stands_for_part_of_one_name_or_key() {
        for (selector, inside, outside) in [
            ("a.web_*", "a.web_1[0]", "a.web"),
            ("a_*.main", "a_b.main", "module.m.a_b.main"),
            ("*.*", "a.b", "data.a.b"),
            ("data.*.*", "data.a.b", "a.b"),
            ("a.*x*x", "a.xyx", "a.x"),
            (r#"a.b["eu-*"]"#, r#"a.b["eu-1.x"]"#, r#"a.b["us-1"]"#),
            (r#"a.b["*"]"#, r#"a.b[""]"#, "a.b[0]"),
            (r#"a.b["*.example.com"]"#, r#"a.b["*.example.com"]"#, r#"a.b["www.example.com"]"#),
            (r#"a.b["**.example.com"]"#, r#"a.b["www.example.com"]"#, r#"a.b["example.com"]"#),
            ("module.*", "module.m[0].module.n.a.b", "a.b"),
            ("module.m.*", "module.m[0].a.b", "module.n.a.b"),
            ("module.m[*].a.b", r#"module.m["k"].a.b[1]"#, "module.m[0].module.n.a.b"),
            ("module.*.a.b", "module.m[0].a.b", "a.b"),
            ("module.m.a.*", "module.m.a.b", "module.m[0].a.b"),
        ] {
            assert!(selects(selector, inside) && !selects(selector, outside), "{selector}");
        }
        assert!(selects("*", "module.m.data.a.b"));
    }

    #[test]
    fn a_key_that_exists_is_no_wildcard() {
        let mut pattern = pattern(r#"module.m["a*"].x.y["b*"]"#).unwrap();
        pattern.notice(&r#"module.other["a*"].x.y["b*"]"#.parse().unwrap());
        pattern.notice(&r#"module.m["ab"].x.z["b*"]"#.parse().unwrap());
        assert!(pattern.contains(&r#"module.m["ab"].x.y["bc"]"#.parse().unwrap()));
        pattern.notice(&r#"module.m["a*"].x.z"#.parse().unwrap());
        assert!(!pattern.contains(&r#"module.m["ab"].x.y["bc"]"#.parse().unwrap()));
        assert!(pattern.contains(&r#"module.m["a*"].x.y["bc"]"#.parse().unwrap()));
        pattern.notice(&r#"module.m["a*"].x.y["b*"]"#.parse().unwrap());
        assert!(matches!(Selector::from(pattern), Selector::Address(_)));
    }

    #[test]
    fn mistakes_are_refused() {
        // The first is what a shell leaves of a quoted key.
        for text in ["a.b[*.example.com]", "a.b[1*]", "a_*", "a.*.c", "a[*].b", "a.b[*][*]", "a.b[*", "1*.b"] {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
    }
}
