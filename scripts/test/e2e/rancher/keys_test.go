//go:build e2e

package rancher_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"math/big"
	"sync"
	"time"
)

const userPassword = "a long enough password"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var (
	key        = sync.OnceValue(func() *rsa.PrivateKey { return must(rsa.GenerateKey(rand.Reader, 2048)) })
	selfSigned = sync.OnceValue(func() []byte {
		template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().AddDate(1, 0, 0)}
		return must(x509.CreateCertificate(rand.Reader, template, template, key().Public(), key()))
	})
)

func rsaKey() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key())}))
}

func certificate() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: selfSigned()}))
}

func certificateDER() string { return base64.StdEncoding.EncodeToString(selfSigned()) }
