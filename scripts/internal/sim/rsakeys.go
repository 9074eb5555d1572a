package sim

import (
	"crypto/rand"
	"crypto/rsa"
	"math/big"
	"sync"
)

const publicExponent = 65537

var keyring struct {
	sync.Mutex
	primes []*big.Int
	keys   map[int]*rsa.PrivateKey
}

// RSAKey is the nth of a series of distinct 2048-bit keys that the whole
// process shares. Finding primes is what makes RSA keys slow, so the keys are
// every pair from a few primes: ten make 45. That leaves them without any
// secrecy, which a simulator does not need.
func RSAKey(n int) *rsa.PrivateKey {
	keyring.Lock()
	defer keyring.Unlock()
	if key, ok := keyring.keys[n]; ok {
		return key
	}
	first, second := n, 1
	for first >= second {
		first -= second
		second++
	}
	for len(keyring.primes) <= second {
		keyring.primes = append(keyring.primes, usablePrime())
	}
	p, q := keyring.primes[first], keyring.primes[second]
	totient := new(big.Int).Mul(predecessor(p), predecessor(q))
	key := &rsa.PrivateKey{
		PublicKey: rsa.PublicKey{N: new(big.Int).Mul(p, q), E: publicExponent},
		D:         new(big.Int).ModInverse(big.NewInt(publicExponent), totient),
		Primes:    []*big.Int{p, q},
	}
	key.Precompute()
	if keyring.keys == nil {
		keyring.keys = map[int]*rsa.PrivateKey{}
	}
	keyring.keys[n] = key
	return key
}

func usablePrime() *big.Int {
	for {
		p, err := rand.Prime(rand.Reader, 1024)
		if err != nil {
			panic(err)
		}
		if new(big.Int).Mod(predecessor(p), big.NewInt(publicExponent)).Sign() != 0 {
			return p
		}
	}
}

func predecessor(n *big.Int) *big.Int { return new(big.Int).Sub(n, big.NewInt(1)) }
