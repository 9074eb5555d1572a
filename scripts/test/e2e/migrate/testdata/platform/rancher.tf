resource "rancher2_cluster" "edge" {
  name   = "edge"
  labels = { env = "prod" }
  lifecycle {
    # Rancher adds this label, and the provider does not know it for one of Rancher's.
    ignore_changes = [labels["provider.cattle.io"]]
  }
}

resource "rancher2_user" "this" {
  provider = rancher2.admin
  for_each = { ada = true, bob = false }
  username = each.key
  name     = title(each.key)
  password = "${each.key}'s long passw0rd"
  enabled  = each.value
}

resource "rancher2_global_role_binding" "login" {
  provider       = rancher2.admin
  for_each       = rancher2_user.this
  global_role_id = "user-base"
  user_id        = each.value.id
}

resource "rancher2_global_role" "auditor" {
  provider = rancher2.admin
  name     = "auditor"
  rules {
    api_groups = [""]
    resources  = ["events"]
    verbs      = ["get", "list"]
  }
}

resource "rancher2_setting" "banner" {
  provider = rancher2.admin
  name     = "ui-pl"
  value    = "Acme"
}

resource "rancher2_auth_config_github" "github" {
  provider      = rancher2.admin
  client_id     = "acme-rancher"
  client_secret = "github-client-s3cret"

  access_mode           = "restricted"
  allowed_principal_ids = ["github_team://4711"]
}

resource "rancher2_role_template" "viewer" {
  name              = "viewer"
  role_template_ids = ["nodes-view"]
}

resource "rancher2_cluster_role_template_binding" "viewers" {
  name               = "viewers"
  cluster_id         = rancher2_cluster.edge.id
  role_template_id   = rancher2_role_template.viewer.id
  group_principal_id = "github_team://4711"
}

module "team" {
  source     = "./team"
  for_each   = toset(["shop", "search"])
  name       = each.key
  cluster_id = rancher2_cluster.edge.id
  members    = { for name, user in rancher2_user.this : name => user.id }
}

resource "rancher2_namespace" "tools" {
  name       = "tools"
  project_id = data.rancher2_project.default.id
}

data "rancher2_project" "default" {
  name       = "Default"
  cluster_id = rancher2_cluster.edge.id
}

resource "rancher2_secret" "database" {
  name       = "database"
  project_id = module.team["shop"].project_id
  data       = { password = base64encode("correct horse") }
}

resource "rancher2_registry" "images" {
  name         = "images"
  project_id   = module.team["shop"].project_id
  namespace_id = module.team["shop"].namespace
  registries {
    address  = "registry.example.com"
    username = "shop"
    password = var.registry_password
  }
}

resource "rancher2_config_map_v2" "settings" {
  cluster_id = rancher2_cluster.edge.id
  namespace  = module.team["shop"].namespace
  name       = "settings"
  data       = { "app.conf" = "colour = blue\n", licence = var.licence }
}

resource "rancher2_secret_v2" "login" {
  cluster_id = rancher2_cluster.edge.id
  namespace  = module.team["shop"].namespace
  name       = "login"
  data       = { password = "battery staple" }
}

resource "rancher2_storage_class_v2" "fast" {
  cluster_id      = rancher2_cluster.edge.id
  name            = "fast"
  k8s_provisioner = "ebs.csi.aws.com"
  parameters      = { type = "gp3" }
}

resource "rancher2_cloud_credential" "ocean" {
  name = "ocean"
  digitalocean_credential_config {
    access_token = "ocean-access-t0ken"
  }
}

resource "rancher2_machine_config_v2" "size" {
  for_each      = { small = "s-2vcpu-4gb", big = "s-4vcpu-8gb" }
  generate_name = each.key
  digitalocean_config {
    size = each.value
  }
}

resource "rancher2_cluster_v2" "built" {
  name                         = "built"
  kubernetes_version           = "v1.33.1+rke2r1"
  cloud_credential_secret_name = rancher2_cloud_credential.ocean.id
  rke_config {
    machine_global_config = "cni: calico"
    dynamic "machine_pools" {
      for_each = { control = "small", workers = "big" }
      content {
        name               = machine_pools.key
        quantity           = 3
        etcd_role          = machine_pools.key == "control"
        control_plane_role = machine_pools.key == "control"
        worker_role        = machine_pools.key == "workers"
        machine_config {
          kind = rancher2_machine_config_v2.size[machine_pools.value].kind
          name = rancher2_machine_config_v2.size[machine_pools.value].name
        }
      }
    }
    machine_selector_config {
      config = "protect-kernel-defaults: true"
    }
    upgrade_strategy {
      worker_concurrency = "10%"
      worker_drain_options {
        enabled = false
      }
    }
  }
}

resource "rancher2_catalog_v2" "charts" {
  cluster_id = rancher2_cluster_v2.built.cluster_v1_id
  name       = "charts"
  url        = "https://charts.example.com"
}

resource "rancher2_app_v2" "web" {
  cluster_id    = rancher2_cluster_v2.built.cluster_v1_id
  namespace     = "web"
  name          = "web"
  repo_name     = rancher2_catalog_v2.charts.name
  chart_name    = "web"
  chart_version = "1.0.0"
  values        = yamlencode({ replicas = 2, database = { host = "db.example.com", password = "chart-passw0rd" } })
}
