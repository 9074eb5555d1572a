package property

import (
	"github.com/muster/muster/shared/rancher/api"
	"github.com/muster/muster/shared/resource"
)

// HoldsPassword reports whether any text in a value has a URL with a password.
func HoldsPassword(value any) bool { return len(passwordsIn(value)) > 0 }

func passwordsIn(value any) (passwords []string) {
	for _, text := range api.Texts(value) {
		passwords = append(passwords, resource.PasswordsIn(text)...)
	}
	return passwords
}
