# One service, written as public modules are: loose inputs, with a default for everything.

variable "name" {
  type = string
}

variable "settings" {
  type = any
}

variable "defaults" {
  type = any
}

variable "tags" {
  type    = map(string)
  default = {}
}

locals {
  create = try(var.settings.create, var.defaults.create, true)
  name   = lower(replace(coalesce(try(var.settings.name, null), var.name), "/[^A-Za-z0-9-]/", "-"))
  tags = merge(
    var.tags,
    try(var.defaults.tags, {}),
    try(var.settings.tags, {}),
    { Name = local.name, Tier = lookup(var.settings, "tier", "standard") },
  )

  known_ports = {
    http     = [80, 80, "tcp", "HTTP"]
    https    = [443, 443, "tcp", "HTTPS"]
    postgres = [5432, 5432, "tcp", "PostgreSQL"]
    redis    = [6379, 6379, "tcp", "Redis"]
    dns      = [53, 53, "udp", "DNS"]
    metrics  = [9090, 9100, "tcp", "Metrics"]
    _        = [0, 0, "-1", "Everything"]
  }
  ingress = concat(try(var.defaults.ingress, []), try(var.settings.ingress, []))

  table   = merge(try(var.defaults.table, {}), try(var.settings.table, {}))
  indexes = try(local.table.indexes, {})
  table_keys = distinct(compact(flatten([
    try(local.table.hash_key, "id"),
    try(local.table.range_key, ""),
    [for index in values(local.indexes) : [index.hash_key, try(index.range_key, "")]],
  ])))

  statements = [for name, statement in merge(try(var.defaults.trust, {}), try(var.settings.trust, {})) : {
    for key, value in {
      Sid       = title(name)
      Effect    = try(statement.effect, "Allow")
      Action    = try(statement.actions, ["sts:AssumeRole"])
      Principal = { Service = formatlist("%s.amazonaws.com", try(statement.services, ["ec2"])) }
      Condition = try({ for rule in statement.conditions : rule.test => { (rule.variable) = rule.values } }, null)
    } : key => value if value != null
  }]
}

resource "aws_security_group" "this" {
  count = local.create ? 1 : 0

  name                   = local.name
  description            = try(var.settings.description, "Traffic of ${local.name}")
  revoke_rules_on_delete = try(var.settings.revoke_rules, var.defaults.revoke_rules, false)
  tags                   = merge(local.tags, try(var.settings.group_tags, {}))

  dynamic "ingress" {
    for_each = local.ingress
    content {
      from_port        = try(ingress.value.from_port, local.known_ports[lookup(ingress.value, "rule", "_")][0])
      to_port          = try(ingress.value.to_port, local.known_ports[lookup(ingress.value, "rule", "_")][1])
      protocol         = try(ingress.value.protocol, local.known_ports[lookup(ingress.value, "rule", "_")][2])
      description      = try(ingress.value.description, local.known_ports[lookup(ingress.value, "rule", "_")][3])
      cidr_blocks      = compact(split(",", lookup(ingress.value, "cidr_blocks", join(",", var.defaults.networks))))
      ipv6_cidr_blocks = try(ingress.value.ipv6_cidr_blocks, [])
      self             = try(ingress.value.self, false)
    }
  }

  dynamic "egress" {
    for_each = try(var.settings.egress, var.defaults.egress, [{}])
    content {
      from_port   = try(egress.value.from_port, 0)
      to_port     = try(egress.value.to_port, 0)
      protocol    = try(egress.value.protocol, "-1")
      cidr_blocks = try(egress.value.cidr_blocks, ["0.0.0.0/0"])
    }
  }

  dynamic "timeouts" {
    for_each = try([var.settings.timeouts], [])
    content {
      create = lookup(timeouts.value, "create", null)
      delete = lookup(timeouts.value, "delete", null)
    }
  }
}

resource "aws_dynamodb_table" "this" {
  count = local.create ? 1 : 0

  name         = try(local.table.name, local.name)
  billing_mode = try(local.table.billing_mode, "PAY_PER_REQUEST")
  hash_key     = try(local.table.hash_key, "id")
  range_key    = try(local.table.range_key, null)
  tags         = merge(local.tags, try(local.table.tags, {}))

  dynamic "attribute" {
    for_each = local.table_keys
    content {
      name = attribute.value
      type = lookup(try(local.table.types, {}), attribute.value, "S")
    }
  }

  dynamic "local_secondary_index" {
    for_each = local.indexes
    content {
      name               = local_secondary_index.key
      range_key          = local_secondary_index.value.range_key
      projection_type    = try(local_secondary_index.value.projection, "ALL")
      non_key_attributes = try(local_secondary_index.value.attributes, null)
    }
  }

  dynamic "ttl" {
    for_each = try([local.table.ttl], [])
    content {
      enabled        = try(ttl.value.enabled, true)
      attribute_name = ttl.value.attribute
    }
  }
}

resource "aws_iam_role" "this" {
  count = local.create ? 1 : 0

  name                 = try(var.settings.role_name, "${local.name}-role")
  path                 = try(var.settings.role_path, var.defaults.role_path, "/")
  max_session_duration = try(var.settings.session_seconds, var.defaults.session_seconds, null)
  assume_role_policy   = jsonencode({ Version = "2012-10-17", Statement = local.statements })
  tags                 = merge(local.tags, try(var.settings.role_tags, {}))
}

resource "aws_cloudwatch_log_group" "this" {
  count = local.create && try(var.settings.logs.create, true) ? 1 : 0

  name              = try(var.settings.logs.name, format("/services/%s", local.name))
  retention_in_days = try(var.settings.logs.days, var.defaults.logs.days, 30)
  tags              = merge(local.tags, try(var.settings.logs.tags, {}))
}

resource "aws_ssm_parameter" "this" {
  count = local.create ? 1 : 0

  name = "/services/${local.name}/wiring"
  type = "String"
  insecure_value = jsonencode({
    group = try(aws_security_group.this[0].id, null)
    table = try(aws_dynamodb_table.this[0].arn, null)
    role  = try(aws_iam_role.this[0].arn, null)
    logs  = try(aws_cloudwatch_log_group.this[0].name, null)
  })
  tags = local.tags
}

output "role_arn" {
  value = try(aws_iam_role.this[0].arn, "")
}

output "security_group_id" {
  value = try(aws_security_group.this[0].id, "")
}
