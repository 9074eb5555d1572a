variable "cluster_id" {}

resource "rancher2_project" "shop" {
  name       = "shop"
  cluster_id = var.cluster_id
  container_resource_limit {
    limits_memory = "256Mi"
  }
}

resource "rancher2_certificate" "shop" {
  name       = "shop"
  project_id = rancher2_project.shop.id
  certs      = filebase64("cert.pem")
  key        = filebase64("key.pem")
}

resource "rancher2_feature" "off" {
  name  = "harvester"
  value = false
}

resource "rancher2_pod_security_admission_configuration_template" "strict" {
  name = "strict"
  defaults {
    enforce = "restricted"
  }
  exemptions {
    namespaces = ["kube-system"]
  }
}

resource "rancher2_catalog_v2" "git" {
  cluster_id = var.cluster_id
  name       = "git"
  git_repo   = "https://git.example.com/charts.git"
  git_branch = "main"
}

resource "rancher2_auth_config_openldap" "ldap" {
  servers                            = ["ldap.example.com"]
  service_account_distinguished_name = "cn=rancher,dc=example,dc=com"
  service_account_password           = "ldap-s3cret"
  user_search_base                   = "dc=example,dc=com"
  certificate                        = filebase64("cert.pem")
  test_username                      = "ada"
  test_password                      = "ada-s3cret"
}

resource "rancher2_cloud_credential" "aws" {
  name = "aws"
  amazonec2_credential_config {
    access_key = "access-s3cret"
    secret_key = "aws-s3cret"
  }
}

resource "rancher2_cloud_credential" "azure" {
  name = "azure"
  azure_credential_config {
    client_id       = "client-4711"
    client_secret   = "azure-s3cret"
    subscription_id = "subscription-4711"
  }
}

resource "rancher2_machine_config_v2" "ec2" {
  generate_name = "ec2"
  amazonec2_config {
    ami            = "ami-0a1b2c3d"
    region         = "eu-west-1"
    zone           = "a"
    vpc_id         = "vpc-0a1b2c3d"
    subnet_id      = "subnet-0a1b2c3d"
    security_group = ["nodes"]
    root_size      = "40"
  }
}

resource "rancher2_machine_config_v2" "vsphere" {
  generate_name = "vsphere"
  vsphere_config {
    creation_type = "template"
    clone_from    = "ubuntu"
    network       = ["VM Network"]
    cfgparam      = ["disk.enableUUID=TRUE"]
  }
}

resource "rancher2_cluster_v2" "custom" {
  name               = "custom"
  kubernetes_version = "v1.33.1+k3s1"
  agent_env_vars {
    name  = "NO_PROXY"
    value = "localhost"
  }
  local_auth_endpoint {
    enabled = true
  }
  cluster_agent_deployment_customization {
    append_tolerations {
      key = "dedicated"
    }
    override_resource_requirements {
      cpu_limit = "800m"
    }
  }
  rke_config {
    chart_values = "traefik: {replicas: 2}"
    etcd {
      snapshot_retention = 10
    }
    registries {
      configs {
        hostname = "mirror.example.com"
        insecure = true
      }
      mirrors {
        hostname  = "docker.io"
        endpoints = ["https://mirror.example.com"]
      }
    }
  }
}

resource "rancher2_cluster" "eks" {
  name = "eks"
  eks_config_v2 {
    cloud_credential_id = rancher2_cloud_credential.aws.id
    region              = "eu-west-1"
    kubernetes_version  = "1.33"
    node_groups {
      name     = "workers"
      min_size = 0
    }
  }
}
