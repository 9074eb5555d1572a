package connection

import (
	"cmp"
	"crypto/rand"
	"strings"
)

// Place is where a connection's objects live: an account and region, or a server.
// Records store it, so its spelling must not change.
type Place string

// Place says where the connection leads, given Muster's own account and region.
// A hub's place depends on more than the settings: see argocd.PlaceOf.
func (c Connection) Place(account, region string) Place {
	if c.System == AWS {
		return Place(cmp.Or(c.Account(), account) + "/" + cmp.Or(c.Region, region))
	}
	return ServerPlace(c.URL)
}

// ServerPlace is the same for all spellings of a server's URL.
func ServerPlace(url string) Place {
	return Place(strings.TrimSuffix(strings.Replace(strings.ToLower(strings.TrimRight(url, "/"))+"/", ":443/", "/", 1), "/"))
}

// Candidate is a key under which a connection's new address is kept while Muster
// looks for its marks there. No document can name it, as names hold no @. It is new
// each time, since a deleted secret's name stays taken for a while.
func (k Key) Candidate() Key { return k + "@" + Key(rand.Text()[:8]) }

// CandidateFor gives the key that k is a candidate for, if it is one.
func (k Key) CandidateFor() (Key, bool) {
	key, _, is := strings.Cut(string(k), "@")
	return Key(key), is
}
