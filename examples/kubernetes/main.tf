terraform {
  required_providers {
    helm       = { source = "hashicorp/helm", version = "~> 3.0" }
    kubernetes = { source = "hashicorp/kubernetes", version = "~> 3.0" }
  }
}

variable "host" {
  type    = string
  default = "https://127.0.0.1:6110"
}

variable "token" {
  type      = string
  sensitive = true
}

variable "generation" {
  description = "Another number replaces the cluster."
  type        = number
  default     = 1
}

# Stands in for a managed cluster: its address and token are known only once it has been created.
resource "terraform_data" "cluster" {
  input            = { host = var.host, token = var.token }
  triggers_replace = var.generation
}

# A test server makes up its own certificate. For a real cluster, give `cluster_ca_certificate` in place of `insecure`.
provider "kubernetes" {
  host     = terraform_data.cluster.output.host
  token    = terraform_data.cluster.output.token
  insecure = true
}

provider "helm" {
  kubernetes = {
    host     = terraform_data.cluster.output.host
    token    = terraform_data.cluster.output.token
    insecure = true
  }
}

# The provider asks the cluster for a manifest's schema, so it cannot plan this before there is a cluster.
resource "kubernetes_manifest" "crd" {
  manifest = {
    apiVersion = "apiextensions.k8s.io/v1"
    kind       = "CustomResourceDefinition"
    metadata   = { name = "gizmos.example.com" }
    spec = {
      group = "example.com"
      scope = "Cluster"
      names = { kind = "Gizmo", plural = "gizmos" }
      versions = [{
        name    = "v1"
        served  = true
        storage = true
        schema  = { openAPIV3Schema = { type = "object", properties = { colour = { type = "string" } } } }
      }]
    }
  }

  wait {
    condition {
      type   = "Established"
      status = "True"
    }
  }
}

# Nor can it plan this before the cluster has the definition.
resource "kubernetes_manifest" "gizmo" {
  manifest = {
    apiVersion = "example.com/v1"
    kind       = "Gizmo"
    metadata   = { name = "first" }
    colour     = "red"
  }

  depends_on = [kubernetes_manifest.crd]
}

resource "helm_release" "app" {
  name  = "app"
  chart = "${path.module}/chart"
  set   = [{ name = "gizmo", value = kubernetes_manifest.gizmo.manifest.metadata.name }]
}
