# How a resource's arguments lead to the id that imports it.
#
# A type needs no entry if its provider gives it an identity whose attributes are its arguments. It has one all the same
# where that identity cannot be written as the object's `id`, since OpenTofu imports only by id.
#
# An entry is an expression in which a bare name is an argument of the resource, null if it is not set.
# `provider::data::TYPE({ ... })` reads a data source of the resource's provider. A null result means that there is no
# such object. scripts/full/adopt tries the AWS entries against the emulator.

# By what no two objects can share.
unique {
  aws_api_gateway_domain_name     = domain_name
  aws_api_gateway_stage           = "${rest_api_id}/${stage_name}"
  aws_apigatewayv2_domain_name    = domain_name
  aws_apigatewayv2_stage          = "${api_id}/${name}"
  aws_appautoscaling_policy       = "${service_namespace}/${resource_id}/${scalable_dimension}/${name}"
  aws_appautoscaling_target       = "${service_namespace}/${resource_id}/${scalable_dimension}"
  aws_athena_workgroup            = name
  aws_autoscaling_lifecycle_hook  = "${autoscaling_group_name}/${name}"
  aws_autoscaling_policy          = "${autoscaling_group_name}/${name}"
  aws_backup_vault                = name
  aws_cloudformation_stack        = name
  aws_cloudfront_function         = name
  aws_cloudtrail                  = "arn:${local.partition}:cloudtrail:${local.region}:${local.account}:trail/${name}"
  aws_cloudwatch_composite_alarm  = alarm_name
  aws_cloudwatch_dashboard        = dashboard_name
  aws_cloudwatch_event_bus        = name
  aws_cloudwatch_event_rule       = "${local.event_bus}/${name}"
  aws_cloudwatch_event_target     = "${local.event_bus}/${rule}/${target_id}"
  aws_cloudwatch_log_stream       = "${log_group_name}:${name}"
  aws_codebuild_project           = "arn:${local.partition}:codebuild:${local.region}:${local.account}:project/${name}"
  aws_codedeploy_app              = name
  aws_codepipeline                = name
  aws_cognito_user_group          = "${user_pool_id}/${name}"
  aws_cognito_user_pool_domain    = domain
  aws_db_instance                 = identifier
  aws_db_option_group             = name
  aws_db_parameter_group          = name
  aws_ecs_cluster                 = name
  aws_ecs_service                 = "${basename(coalesce(cluster, "default"))}/${name}"
  aws_efs_file_system             = provider::data::aws_efs_file_system({ creation_token = creation_token }).id
  aws_eks_access_entry            = "${cluster_name}:${principal_arn}"
  aws_elasticache_cluster         = cluster_id
  aws_elasticache_parameter_group = name
  aws_elasticache_subnet_group    = name
  aws_glue_catalog_database       = "${coalesce(catalog_id, local.account)}:${name}"
  aws_iam_account_alias           = account_alias
  aws_iam_group                   = name
  aws_iam_group_policy            = "${group}:${name}"
  aws_iam_group_policy_attachment = "${group}/${policy_arn}"
  aws_iam_openid_connect_provider = "arn:${local.partition}:iam::${local.account}:oidc-provider/${trimprefix(url, "https://")}"
  aws_iam_policy                  = "arn:${local.partition}:iam::${local.account}:policy${coalesce(path, "/")}${name}"
  aws_iam_role_policy_attachment  = "${role}/${policy_arn}"
  aws_iam_user_policy             = "${user}:${name}"
  aws_iam_user_policy_attachment  = "${user}/${policy_arn}"
  aws_key_pair                    = key_name
  aws_kinesis_stream              = name
  aws_lambda_alias                = "${function_name}/${name}"
  aws_lambda_permission           = "${function_name}${qualifier == null ? "" : ":${qualifier}"}/${statement_id}"
  aws_launch_template             = provider::data::aws_launch_template({ name = name }).id
  aws_lb                          = provider::data::aws_lb({ name = name }).arn
  aws_lb_listener                 = provider::data::aws_lb_listener({ load_balancer_arn = load_balancer_arn, port = port }).arn
  aws_lb_target_group             = provider::data::aws_lb_target_group({ name = name }).arn
  aws_opensearch_domain           = domain_name
  aws_placement_group             = name
  aws_rds_cluster                 = cluster_identifier
  aws_rds_cluster_instance        = identifier
  aws_rds_cluster_parameter_group = name
  aws_redshift_cluster            = cluster_identifier
  aws_redshift_subnet_group       = name
  aws_route                       = "${route_table_id}_${coalesce(destination_cidr_block, destination_ipv6_cidr_block, destination_prefix_list_id)}"
  aws_scheduler_schedule          = "${coalesce(group_name, "default")}/${name}"
  aws_scheduler_schedule_group    = name
  aws_secretsmanager_secret       = provider::data::aws_secretsmanager_secret({ name = name }).arn
  aws_security_group              = provider::data::aws_security_group({ name = name, vpc_id = local.vpc_id }).id
  aws_ses_configuration_set       = name
  aws_ses_domain_identity         = domain
  aws_ses_email_identity          = email
  aws_sfn_state_machine           = "arn:${local.partition}:states:${local.region}:${local.account}:stateMachine:${name}"
  aws_sns_topic                   = "arn:${local.partition}:sns:${local.region}:${local.account}:${name}"
  aws_sqs_queue                   = "https://sqs.${local.region}.${local.domain}/${local.account}/${basename(provider::data::aws_sqs_queue({ name = name }).url)}"
  aws_subnet                      = provider::data::aws_subnet({ vpc_id = vpc_id, cidr_block = cidr_block }).id

  aws_cloudwatch_log_metric_filter       = "${log_group_name}:${name}"
  aws_cloudwatch_log_subscription_filter = "${log_group_name}|${name}"
  aws_elasticache_replication_group      = replication_group_id
  aws_kinesis_firehose_delivery_stream   = "arn:${local.partition}:firehose:${local.region}:${local.account}:deliverystream/${name}"

  aws_internet_gateway = provider::data::aws_internet_gateway({
    filter = [{ name = "attachment.vpc-id", values = [vpc_id] }]
  }).id

  aws_security_group_rule = join("_", flatten([
    [security_group_id, type, protocol == "-1" ? "all" : protocol, from_port, to_port],
    [for sources in [cidr_blocks, ipv6_cidr_blocks, prefix_list_ids] : sources if sources != null],
    compact([source_security_group_id, self == true ? "self" : ""]),
  ]))

  # A rule's id tells nothing of its source, so that may be sensitive.
  aws_vpc_security_group_egress_rule  = nonsensitive(one([for it in local.like_rules : it.id if it.is_egress]))
  aws_vpc_security_group_ingress_rule = nonsensitive(one([for it in local.like_rules : it.id if !it.is_egress]))

  helm_release                    = "${coalesce(namespace, "default")}/${name}"
  kubernetes_config_map_v1        = local.namespaced
  kubernetes_deployment_v1        = local.namespaced
  kubernetes_namespace_v1         = metadata[0].name
  kubernetes_secret_v1            = local.namespaced
  kubernetes_service_account_v1   = local.namespaced
  kubernetes_service_v1           = local.namespaced
}

# By what objects seldom share. These serve only for an address that the user gives, or whose create is in doubt.
likely {
  aws_api_gateway_rest_api = provider::data::aws_api_gateway_rest_api({ name = name }).id
  aws_eip                  = provider::data::aws_eip({ tags = { Name = tags.Name } }).id
  aws_route_table          = provider::data::aws_route_table({ vpc_id = vpc_id, tags = { Name = tags.Name } }).id
  aws_route53_zone         = provider::data::aws_route53_zone({ name = name, private_zone = length(vpc) > 0 }).zone_id
  aws_vpc                  = provider::data::aws_vpc({ cidr_block = cidr_block, tags = { Name = tags.Name } }).id

  aws_instance = provider::data::aws_instance({
    filter = [
      { name = "tag:Name", values = [tags.Name] },
      { name = "instance-state-name", values = ["pending", "running", "stopping", "stopped"] },
    ]
  }).id

  aws_nat_gateway = provider::data::aws_nat_gateway({
    subnet_id = subnet_id
    tags      = { Name = tags.Name }
    filter    = [{ name = "state", values = ["pending", "available"] }]
  }).id
}

# The names of objects that a create overwrites with no error. These are compared, and never imported by.
overwritten {
  aws_s3_object                = "${bucket}/${key}"
  google_storage_bucket_object = "${bucket}/${name}"
  local_file                   = abspath(filename)
}

locals {
  account    = provider::data::aws_caller_identity({}).account_id
  partition  = provider::data::aws_partition({}).partition
  domain     = provider::data::aws_partition({}).dns_suffix
  region     = provider::data::aws_region({}).name
  event_bus  = coalesce(event_bus_name, "default")
  vpc_id     = vpc_id != null ? vpc_id : provider::data::aws_vpc({ default = true }).id
  namespaced = "${coalesce(metadata[0].namespace, "default")}/${metadata[0].name}"

  protocols = { "1" = "icmp", "6" = "tcp", "17" = "udp", "58" = "icmpv6", all = "-1" }
  protocol  = lookup(local.protocols, lower(ip_protocol), lower(ip_protocol))

  group_rules = [
    for id in coalesce(provider::data::aws_vpc_security_group_rules({
      filter = [{ name = "group-id", values = [security_group_id] }]
    }).ids, []) : provider::data::aws_vpc_security_group_rule({ security_group_rule_id = id })
  ]

  # A group of another account, or of one that the provider does not know for its own, is written ACCOUNT/ID.
  like_rules = [
    for it in local.group_rules : it if alltrue([
      lookup(local.protocols, it.ip_protocol, it.ip_protocol) == local.protocol,
      local.protocol == "-1" || coalesce(it.from_port, -1) == coalesce(from_port, -1),
      local.protocol == "-1" || coalesce(it.to_port, -1) == coalesce(to_port, -1),
      basename(coalesce(referenced_security_group_id, "-")) == basename(coalesce(it.referenced_security_group_id, "-")),
      coalesce(cidr_ipv4, cidr_ipv6, prefix_list_id, "-") == coalesce(it.cidr_ipv4, it.cidr_ipv6, it.prefix_list_id, "-"),
    ])
  ]
}

# Types that manage the same objects as another. One with no entry above has the other's.
synonyms {
  aws_alb                    = aws_lb
  aws_alb_listener           = aws_lb_listener
  aws_alb_target_group       = aws_lb_target_group
  aws_default_security_group = aws_security_group
  aws_default_subnet         = aws_subnet
  aws_default_vpc            = aws_vpc
  aws_s3_bucket_object       = aws_s3_object
  aws_security_group_rule    = aws_vpc_security_group_ingress_rule
  kubernetes_config_map      = kubernetes_config_map_v1
  kubernetes_deployment      = kubernetes_deployment_v1
  kubernetes_namespace       = kubernetes_namespace_v1
  kubernetes_secret          = kubernetes_secret_v1
  kubernetes_service         = kubernetes_service_v1
  kubernetes_service_account = kubernetes_service_account_v1
  local_sensitive_file       = local_file

  aws_vpc_security_group_egress_rule = aws_vpc_security_group_ingress_rule
}

arguments {
  # These tell the provider how to go about its work. No remote object has them, so an import cannot read them.
  local = [
    apply_immediately,
    final_snapshot_identifier,
    force_delete,
    force_destroy,
    force_detach_policies,
    force_overwrite_replica_secret,
    recovery_window_in_days,
    revoke_rules_on_delete,
    skip_destroy,
    skip_final_snapshot,
    timeouts,
    wait_for_steady_state,
  ]
}
