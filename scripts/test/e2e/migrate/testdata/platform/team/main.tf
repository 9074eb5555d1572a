terraform {
  required_providers {
    rancher2 = { source = "registry.terraform.io/hashicorp/rancher2" }
  }
}

variable "name" {}
variable "cluster_id" {}
variable "members" {}

resource "rancher2_project" "this" {
  name       = var.name
  cluster_id = var.cluster_id
  labels     = { team = var.name }
  resource_quota {
    project_limit {
      limits_cpu = "4000m"
    }
    namespace_default_limit {
      limits_cpu = "1000m"
    }
  }
}

resource "rancher2_namespace" "stage" {
  count      = 2
  name       = "${var.name}-${count.index}"
  project_id = rancher2_project.this.id
}

resource "rancher2_project_role_template_binding" "member" {
  for_each         = var.members
  name             = "${var.name}-${each.key}"
  project_id       = rancher2_project.this.id
  role_template_id = "project-member"
  user_id          = each.value
}

output "project_id" {
  value = rancher2_project.this.id
}

output "namespace" {
  value = rancher2_namespace.stage[0].name
}
