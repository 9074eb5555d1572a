package console

import (
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
)

// guard lets in only a browser that was given the URL, and only on its user's own behalf.
type guard struct {
	key, launchKey string
	launched       atomic.Bool
	// cookie has the port in its name, as browsers share cookies among a host's ports.
	cookie string
}

func newGuard(port string) *guard {
	return &guard{key: rand.Text(), launchKey: rand.Text(), cookie: "muster-" + port}
}

var headers = map[string]string{
	"Content-Security-Policy":      "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Referrer-Policy":              "no-referrer",
	"X-Content-Type-Options":       "nosniff",
	"Cache-Control":                "no-store",
}

func (g *guard) around(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range headers {
			w.Header().Set(name, value)
		}
		given := r.URL.Query().Get("key")
		hasKey := same(given, g.key) || same(given, g.launchKey) && !g.launched.Swap(true)
		switch {
		case !hasKey && !slices.ContainsFunc(r.CookiesNamed(g.cookie), func(c *http.Cookie) bool { return same(c.Value, g.key) }):
			http.Error(w, "Open the whole URL that muster ui printed, with its key. Each start makes a new one.", http.StatusUnauthorized)
		case !isLoopback(r.Host):
			http.Error(w, "The console answers only as 127.0.0.1 or localhost.", http.StatusForbidden)
		case isFromAnotherSite(r):
			http.Error(w, "Another site may not read the console.", http.StatusForbidden)
		default:
			// No redirect follows: after a link on another site, the browser would not send this cookie with it.
			if hasKey {
				http.SetCookie(w, &http.Cookie{Name: g.cookie, Value: g.key, Path: "/", HttpOnly: true, SameSite: http.SameSiteStrictMode})
			}
			next.ServeHTTP(w, r)
		}
	})
}

func same(given, key string) bool { return subtle.ConstantTimeCompare([]byte(given), []byte(key)) == 1 }

// isLoopback stops DNS rebinding, in which a site's own name comes to lead here. Any port will do, for ssh -L.
func isLoopback(host string) bool {
	return slices.Contains([]string{"127.0.0.1", "localhost", "::1"}, (&url.URL{Host: host}).Hostname())
}

// isFromAnotherSite is true of another port's page too. Following a link is harmless, as no page writes.
func isFromAnotherSite(r *http.Request) bool {
	if origin := r.Header.Get("Origin"); origin != "" && origin != "http://"+r.Host {
		return true
	}
	site := r.Header.Get("Sec-Fetch-Site")
	return (site == "cross-site" || site == "same-site") && r.Header.Get("Sec-Fetch-Dest") != "document"
}
