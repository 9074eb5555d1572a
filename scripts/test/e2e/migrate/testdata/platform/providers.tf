provider "rancher2" {
  alias = "admin"
}

# Stands for all that is not Muster's business.
resource "terraform_data" "network" {
  input = "10.0.0.0/16"
}

variable "registry_password" {
  default   = "r3gistry-passw0rd"
  sensitive = true
}

variable "licence" {
  default   = "licence-4711-0815"
  sensitive = true
}
