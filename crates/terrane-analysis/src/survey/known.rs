//! The computed attributes that providers do know when they plan a create, which no schema tells.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

pub(super) struct Known {
    /// As an origin spells it: `options[*].name`.
    pub path: &'static str,
    /// The arguments that it is worked out from.
    pub needs: Vec<&'static str>,
}

/// By resource type, or by `PROVIDER_*`.
static TABLE: LazyLock<FxHashMap<&str, Vec<Known>>> = LazyLock::new(|| {
    let mut table = FxHashMap::<_, Vec<_>>::default();
    for line in include_str!("known-at-plan.txt").lines().filter(|line| !line.starts_with('#')) {
        let (attributes, needs) = line.split_once(" from ").unwrap_or((line, ""));
        let mut words = attributes.split_whitespace();
        let Some(type_name) = words.next() else { continue };
        table
            .entry(type_name)
            .or_default()
            .extend(words.map(|path| Known { path, needs: needs.split_whitespace().collect() }));
    }
    table
});

pub(super) fn attributes_of(type_name: &str) -> Vec<&'static Known> {
    let family = format!("{}_*", type_name.split('_').next().unwrap_or_default());
    [type_name, &family].into_iter().filter_map(|key| TABLE.get(key)).flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_has_its_own_entries_and_its_providers() {
        let known = attributes_of("aws_acm_certificate");
        let needs = |path| known.iter().find(|known| known.path == path).map(|known| known.needs.clone());
        assert_eq!(
            needs("domain_validation_options[*].domain_name"),
            Some(vec!["domain_name", "subject_alternative_names"])
        );
        assert_eq!(needs("region"), Some(Vec::new()));
        assert_eq!(needs("arn"), None);
    }
}
