# Terraform reaches Muster through a stack, which waits for each resource and gives its outputs.

terraform {
  required_providers {
    aws = { source = "hashicorp/aws", version = ">= 5.0" }
  }
}

resource "aws_cloudformation_stack" "payments" {
  name          = "payments"
  template_body = local.template

  timeouts {
    create = "2h"
    update = "2h"
    delete = "2h"
  }
}

resource "aws_kms_key" "cards" {
  custom_key_store_id = aws_cloudformation_stack.payments.outputs["CustomKeyStoreId"]
}

output "password_arn" {
  value = aws_cloudformation_stack.payments.outputs["PasswordArn"]
}
