terraform {
  required_providers {
    kubernetes = { source = "registry.terraform.io/hashicorp/kubernetes" }
  }
}

provider "kubernetes" {
  config_path = "kubeconfig"
}

variable "ca" {}

resource "kubernetes_namespace_v1" "argocd" {
  metadata {
    name = "argocd"
  }
}

locals {
  configs = {
    prod = { bearerToken = "prod-bearer-t0ken", tlsClientConfig = { insecure = false, caData = base64encode(var.ca) } }
    eks  = { awsAuthConfig = { clusterName = "eks", roleARN = "arn:aws:iam::111122223333:role/argocd" } }
    exec = {
      execProviderConfig = {
        command    = "argocd-k8s-auth"
        args       = ["aws", "--cluster-name", "exec"]
        apiVersion = "client.authentication.k8s.io/v1beta1"
        env        = { AWS_REGION = "eu-west-1", AWS_SECRET_ACCESS_KEY = "aws-secret-k3y" }
      }
    }
  }
}

resource "kubernetes_secret_v1" "cluster" {
  for_each = local.configs
  metadata {
    name        = "cluster-${each.key}"
    namespace   = kubernetes_namespace_v1.argocd.id
    labels      = { "argocd.argoproj.io/secret-type" = "cluster", env = each.key }
    annotations = { addons_repo_url = "https://git.example.com/addons.git" }
  }
  data = {
    name   = each.key
    server = "https://${each.key}.example.com"
    config = jsonencode(each.value)
  }
}

resource "kubernetes_secret_v1" "addons" {
  metadata {
    name      = "addons"
    namespace = kubernetes_namespace_v1.argocd.id
    labels    = { "argocd.argoproj.io/secret-type" = "repository" }
  }
  data = {
    type     = "git"
    url      = "https://git.example.com/addons.git"
    username = "argocd"
    password = "git-passw0rd"
  }
}
