//! What the names of two resource types say of whether one can configure the other.

/// The closest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Relation {
    /// Its name extends the host's, or the pair is in [`PAIRS`].
    Part,
    /// It is a setting of the same service, which counts only with an argument that is named for the host.
    SameService,
}

/// The last words of the types that are settings.
const SETTINGS: [&str; 22] = [
    "access",
    "acl",
    "alias",
    "assignment",
    "association",
    "attachment",
    "binding",
    "config",
    "configuration",
    "encryption",
    "grant",
    "lock",
    "member",
    "membership",
    "permission",
    "policy",
    "protection",
    "rotation",
    "rule",
    "setting",
    "settings",
    "version",
];

/// Settings whose names do not show it, each with the type of its hosts.
const PAIRS: [(&str, &str); 30] = [
    ("aws_backup_selection", "aws_backup_plan"),
    ("aws_cloudwatch_event_target", "aws_cloudwatch_event_rule"),
    ("aws_dynamodb_contributor_insights", "aws_dynamodb_table"),
    ("aws_dynamodb_resource_policy", "aws_dynamodb_table"),
    ("aws_efs_mount_target", "aws_efs_file_system"),
    ("aws_eip_association", "aws_instance"),
    ("aws_flow_log", "aws_vpc"),
    ("aws_kms_alias", "aws_kms_key"),
    ("aws_kms_grant", "aws_kms_key"),
    ("aws_lambda_permission", "aws_lambda_function"),
    ("aws_network_acl_association", "aws_subnet"),
    ("aws_route", "aws_route_table"),
    ("aws_route53_hosted_zone_dnssec", "aws_route53_zone"),
    ("aws_route_table_association", "aws_subnet"),
    ("aws_volume_attachment", "aws_instance"),
    ("aws_vpc_security_group_egress_rule", "aws_security_group"),
    ("aws_vpc_security_group_ingress_rule", "aws_security_group"),
    ("aws_wafv2_web_acl_association", "aws_lb"),
    ("azurerm_management_lock", "azurerm_*"),
    ("azurerm_monitor_diagnostic_setting", "azurerm_*"),
    ("azurerm_mssql_firewall_rule", "azurerm_mssql_server"),
    ("azurerm_network_security_rule", "azurerm_network_security_group"),
    ("github_branch_default", "github_repository"),
    ("github_branch_protection", "github_repository"),
    ("google_sql_database", "google_sql_database_instance"),
    ("google_sql_user", "google_sql_database_instance"),
    ("google_storage_default_object_access_control", "google_storage_bucket"),
    ("google_storage_default_object_acl", "google_storage_bucket"),
    ("google_storage_notification", "google_storage_bucket"),
    ("postgresql_extension", "postgresql_database"),
];

pub(super) fn relation(own: &str, host: &str) -> Option<Relation> {
    let (own, host) = (unversioned(own), unversioned(host));
    if own == host {
        return None;
    }
    let fits = |hosts: &str| hosts.strip_suffix('*').map_or(hosts == host, |start| host.starts_with(start));
    let extends = own.strip_prefix(host).is_some_and(|rest| rest.starts_with('_'));
    if extends || PAIRS.iter().any(|&(setting, hosts)| setting == own && fits(hosts)) {
        return Some(Relation::Part);
    }
    let ((provider, own), (host_provider, host)) = (own.split_once('_')?, host.split_once('_')?);
    let is_setting = own.rsplit('_').next().is_some_and(|last| SETTINGS.contains(&last));
    let is_same_service = own.split('_').next() == host.split('_').next();
    (provider == host_provider && is_setting && is_same_service).then_some(Relation::SameService)
}

/// Whether an argument is named for the type, as `bucket`, `role_arn` and `security_group_id` are.
pub(super) fn is_named_for(argument: &str, type_name: &str) -> bool {
    let argument = if argument.ends_with("ss") { argument } else { argument.strip_suffix('s').unwrap_or(argument) };
    let endings = ["_id", "_arn", "_name", "_url", "_identifier"];
    let noun = endings.iter().find_map(|ending| argument.strip_suffix(ending)).unwrap_or(argument);
    unversioned(type_name).strip_suffix(noun).is_some_and(|start| start.ends_with('_'))
}

/// The name without an ending such as `_v2`.
fn unversioned(type_name: &str) -> &str {
    match type_name.rsplit_once("_v") {
        Some((name, version)) if version.parse::<u8>().is_ok() => name,
        _ => type_name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_are_told_from_users_by_name() {
        let (part, service) = (Some(Relation::Part), Some(Relation::SameService));
        for (own, host, expected) in [
            ("aws_s3_bucket_versioning", "aws_s3_bucket", part),
            ("google_storage_bucket_iam_member", "google_storage_bucket", part),
            ("kubernetes_role_binding_v1", "kubernetes_role_v1", part),
            ("azurerm_management_lock", "azurerm_storage_account", part),
            ("azurerm_storage_management_policy", "azurerm_storage_account", service),
            ("aws_ecr_lifecycle_policy", "aws_ecr_repository", service),
            ("aws_ssm_parameter", "aws_s3_bucket", None),
            ("aws_iam_role_policy", "aws_s3_bucket", None),
            ("aws_route53_record", "aws_route", None),
            ("aws_s3_bucket", "aws_s3_bucket", None),
        ] {
            assert_eq!(relation(own, host), expected, "{own} and {host}");
        }
    }

    #[test]
    fn an_argument_is_named_for_the_end_of_a_type() {
        assert!(is_named_for("bucket", "aws_s3_bucket") && !is_named_for("target_bucket", "aws_s3_bucket"));
        assert!(is_named_for("roles", "aws_iam_role") && is_named_for("file_system_id", "aws_efs_file_system"));
        assert!(!is_named_for("source_security_group_id", "aws_security_group") && !is_named_for("id", "aws_vpc"));
    }
}
