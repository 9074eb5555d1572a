resource "rancher2_cluster" "edge" {
  name        = "edge"
  description = "Made by OpenTofu"
  labels      = { env = "prod" }
  lifecycle {
    # Rancher adds this label, and the provider does not know it for one of Rancher's.
    ignore_changes = [labels["provider.cattle.io"]]
  }
}

resource "rancher2_project" "shop" {
  name        = "shop"
  cluster_id  = rancher2_cluster.edge.id
  description = "The web shop"
  labels      = { team = "web" }
  resource_quota {
    project_limit {
      limits_cpu = "4000m"
    }
    namespace_default_limit {
      limits_cpu = "1000m"
    }
  }
  container_resource_limit {
    limits_memory = "256Mi"
  }
}

resource "rancher2_namespace" "checkout" {
  name        = "checkout"
  project_id  = rancher2_project.shop.id
  description = "Takes the money"
  annotations = { "example.com/owner" = "ada" }
  # Rancher would fill in the project's, which the provider then plans to remove.
  container_resource_limit {
    limits_memory = "128Mi"
  }
}

resource "rancher2_user" "ada" {
  username = "ada"
  name     = "Ada"
  password = "a long enough password"
}

resource "rancher2_project_role_template_binding" "ada" {
  name             = "ada"
  project_id       = rancher2_project.shop.id
  role_template_id = "project-member"
  user_id          = rancher2_user.ada.id
}

resource "rancher2_secret" "database" {
  name       = "database"
  project_id = rancher2_project.shop.id
  data       = { password = base64encode("correct horse") }
}

resource "rancher2_config_map_v2" "settings" {
  cluster_id = rancher2_cluster.edge.id
  namespace  = rancher2_namespace.checkout.name
  name       = "settings"
  data       = { "app.conf" = "colour = blue\n" }
}

resource "rancher2_secret_v2" "login" {
  cluster_id = rancher2_cluster.edge.id
  namespace  = rancher2_namespace.checkout.name
  name       = "login"
  type       = "kubernetes.io/basic-auth"
  data       = { password = "correct horse" }
}

resource "rancher2_storage_class_v2" "fast" {
  cluster_id      = rancher2_cluster.edge.id
  name            = "fast"
  k8s_provisioner = "ebs.csi.aws.com"
  parameters      = { type = "gp3" }
}

resource "rancher2_catalog_v2" "charts" {
  cluster_id = rancher2_cluster.edge.id
  name       = "charts"
  url        = "https://charts.example.com"
}

resource "rancher2_app_v2" "web" {
  cluster_id    = rancher2_cluster.edge.id
  namespace     = rancher2_namespace.checkout.name
  name          = "web"
  repo_name     = rancher2_catalog_v2.charts.name
  chart_name    = "web"
  chart_version = "1.0.0"
}

resource "rancher2_machine_config_v2" "big" {
  generate_name = "big"
  digitalocean_config {
    size = "s-4vcpu-8gb"
  }
}

resource "rancher2_cluster_v2" "built" {
  name               = "built"
  kubernetes_version = "v1.33.1+rke2r1"
  rke_config {
    machine_global_config = "cni: calico"
    machine_pools {
      name               = "main"
      quantity           = 3
      etcd_role          = true
      control_plane_role = true
      worker_role        = true
      machine_config {
        kind = rancher2_machine_config_v2.big.kind
        name = rancher2_machine_config_v2.big.name
      }
    }
  }
}
