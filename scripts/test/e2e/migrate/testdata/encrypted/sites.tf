terraform {
  encryption {
    key_provider "pbkdf2" "test" {
      passphrase = "a passphrase for this test alone"
    }
    method "aes_gcm" "test" {
      keys = key_provider.pbkdf2.test
    }
    state {
      method = method.aes_gcm.test
    }
  }
}

provider "rancher2" {
  alias    = "site"
  for_each = toset(["east", "west", "spare"])
}

resource "rancher2_role_template" "viewer" {
  for_each = toset(["east", "west"])
  provider = rancher2.site[each.key]
  name     = "viewer-${each.key}"
}
