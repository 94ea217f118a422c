//! The proof that no rule is forgotten.
//!
//! Inline rules revoke whatever they do not list; rule resources do not. A rule that the group has and that no resource
//! takes over would stay open for good, with nothing in the configuration to show it.

use std::collections::HashSet;

use terrane_base::addr::BlockAddr;
use terrane_base::{Diagnostic, Span};
use terrane_engine::{Action, Plan};
use terrane_value::Value;

use super::inline::Direction;
use crate::fix::{declined, listed};

/// One source's access to one range of ports.
#[derive(PartialEq, Eq, Hash)]
struct Permission<'p> {
    group: &'p str,
    protocol: &'p str,
    from_port: i64,
    to_port: i64,
    source: &'p str,
}

pub(super) fn check(
    plan: &Plan,
    groups: &[BlockAddr],
    directions: &[Direction],
    span: &Span,
) -> Result<(), Diagnostic> {
    let kept = || plan.changes.iter().filter(|change| matches!(change.action, Action::NoOp | Action::Update));
    let mut left = Vec::new();
    for direction in directions {
        let rule_type = direction.rule_type();
        let rules = plan.changes.iter().filter(|change| *change.addr.instance.resource.type_name == *rule_type);
        let covered: HashSet<_> = rules.filter_map(|change| of_resource(&change.before)).collect();
        for group in kept().filter(|change| groups.contains(&change.addr.instance.block())) {
            let Some(inline) = group.before.get(direction.name()) else { continue };
            let id = text(&group.before, "id").unwrap_or_default();
            for permission in inline.children().iter().flat_map(|rule| of_inline(id, rule)) {
                if covered.contains(&permission) {
                    continue;
                }
                let Permission { protocol, from_port, to_port, source, .. } = permission;
                let what = if inline.has_marks() {
                    "(sensitive value)".to_owned()
                } else {
                    format!("protocol {protocol}, ports {from_port} to {to_port}, for {source}")
                };
                left.push(format!("{} {}: {what}", group.addr, direction.name()));
            }
        }
    }
    if left.is_empty() {
        return Ok(());
    }
    let reason = format!(
        "These rules exist, but no inline rule is known to stand for them. An apply would have revoked them; after the \
         fix they would stay, and nothing would manage them:{}",
        listed(left)
    );
    Err(declined("The fix would leave rules open", reason)
        .at(span)
        .help("Write each as an inline rule and run the fix again. Then remove its resource to revoke it."))
}

fn of_resource(rule: &Value) -> Option<Permission<'_>> {
    let sources = ["cidr_ipv4", "cidr_ipv6", "prefix_list_id", "referenced_security_group_id"];
    let source = sources.into_iter().find_map(|name| text(rule, name))?;
    Some(permission(text(rule, "security_group_id")?, text(rule, "ip_protocol")?, rule, source))
}

fn of_inline<'p>(group: &'p str, rule: &'p Value) -> impl Iterator<Item = Permission<'p>> {
    let lists = ["cidr_blocks", "ipv6_cidr_blocks", "prefix_list_ids", "security_groups"]
        .into_iter()
        .filter_map(|name| rule.get(name));
    let own = if rule.get("self").and_then(Value::as_bool) == Some(true) { Some(group) } else { None };
    let sources = lists.flat_map(Value::children).filter_map(Value::as_str).chain(own);
    sources.map(move |source| permission(group, text(rule, "protocol").unwrap_or_default(), rule, source))
}

/// The two forms spell an absent port differently, and may put an account before a group's id.
fn permission<'p>(group: &'p str, protocol: &'p str, rule: &Value, source: &'p str) -> Permission<'p> {
    let port = |name| if protocol == "-1" { 0 } else { rule.get(name).and_then(Value::as_i64).unwrap_or(0).max(0) };
    let source = source.find("/sg-").map_or(source, |slash| &source[slash + 1..]);
    Permission { group, protocol, from_port: port("from_port"), to_port: port("to_port"), source }
}

fn text<'v>(object: &'v Value, name: &str) -> Option<&'v str> {
    object.get(name)?.as_str().filter(|text| !text.is_empty())
}
