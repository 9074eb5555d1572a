# An HSM cluster with a user and a KMS key store, as the resources of a CloudFormation template.

variable "subnet_ids" {
  description = "Subnets of one VPC, in two zones"
  type        = list(string)
}

variable "instance_id" {
  description = "The output of infra/activation-instance.json"
  type        = string
}

locals {
  # Ref gives the address, so the stack orders the resources as Muster does.
  cluster_id = { fromResource = { Ref = "Cluster" }, output = "id" }

  documents = {
    Cluster = {
      kind = "cloudhsm.Cluster"
      name = "payments"
      spec = {
        hsmType    = "hsm2m.medium"
        mode       = "FIPS"
        subnetIds  = var.subnet_ids
        hsmCount   = 2 # billed by the hour
        activation = { instanceId = var.instance_id }
      }
    }
    Tokenizer = {
      kind = "cloudhsm.User"
      name = "tokenizer"
      spec = { clusterId = local.cluster_id, role = "crypto-user" }
    }
    KeyStore = {
      kind = "cloudhsm.KeyStore"
      name = "payments"
      spec = { clusterId = local.cluster_id }
    }
  }

  service_token = { "Fn::Sub" = "arn:$${AWS::Partition}:lambda:$${AWS::Region}:$${AWS::AccountId}:function:muster-custom-resource" }

  template = jsonencode({
    Resources = {
      for id, document in local.documents : id => {
        Type       = "Custom::Muster"
        Properties = merge(document, { ServiceToken = local.service_token })
      }
    }
    Outputs = {
      PasswordArn      = { Value = { "Fn::GetAtt" = ["Tokenizer", "password"] } }
      CustomKeyStoreId = { Value = { "Fn::GetAtt" = ["KeyStore", "customKeyStoreId"] } }
    }
  })
}
