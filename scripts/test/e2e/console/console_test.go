//go:build e2e

package console_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/muster/muster/scripts/internal/cli"
	"github.com/muster/muster/scripts/internal/sandbox/sandboxtest"
	"github.com/muster/muster/scripts/internal/sim/argocd"
	"github.com/muster/muster/shared/state"
)

func originOf(url string) string {
	origin, _, _ := strings.Cut(url, "/?")
	return origin
}

func TestTheSampleFleet(t *testing.T) {
	b := newBrowser(t)
	url, _ := serve(t, cli.Environment{}, "demo", "--ui")
	origin := originOf(url)
	b.do(chromedp.Navigate(url))
	b.await(`location.search == ""`)

	t.Run("every view fits, in light, dark and narrow", func(t *testing.T) {
		b := browser{t, b.ctx}
		for _, view := range []struct{ name, path, says string }{
			{"fleet", "/", "shop-eu-1"},
			{"attention", "/attention", "muster approve argocd.Cluster/warehouse-fra"},
			{"drift", "/resources/rancher.Project/checkout.shop-eu-2-111122223333-eu-west-1", "Edited in Rancher's UI"},
			{"held", "/resources/argocd.Cluster/warehouse-fra", "Spell out env"},
			{"template", "/resources/fleet.Template/checkout", "targetRevision"},
			{"cluster", "/resources?cluster=data-us-222233334444-us-east-1", "search-api-key"},
			{"plan", "/plan", "deleteWorkloads"},
			{"missing", "/resources/rancher.Project/nothing", "No such resource"},
		} {
			b.do(chromedp.Navigate(origin + view.path))
			b.sees(view.says)
			grounds := map[string]bool{}
			for _, look := range []struct {
				name, scheme string
				width        int64
			}{{"light", "light", 1280}, {"dark", "dark", 1280}, {"narrow", "light", 380}} {
				b.look(look.width, look.scheme)
				b.photograph(view.name + "-" + look.name)
				grounds[b.eval("getComputedStyle(document.body).backgroundColor")] = true
				if over := b.eval("document.documentElement.scrollWidth - innerWidth"); over != "0" {
					t.Errorf("%s, %s: the page is %s pixels too wide", view.name, look.name, over)
				}
			}
			if len(grounds) != 2 {
				t.Errorf("%s: the backgrounds are %v, want a light and a dark one", view.name, grounds)
			}
			if outside := b.eval(`performance.getEntriesByType("resource").map(e => e.name).filter(n => !n.startsWith(location.origin))`); outside != "" {
				t.Errorf("%s loads %s", view.name, outside)
			}
		}
		b.look(1280, "light")
	})

	t.Run("the keyboard leads from a search to a member", func(t *testing.T) {
		b := browser{t, b.ctx}
		b.do(chromedp.Navigate(origin), slash, chromedp.KeyEvent("shop-eu"))
		b.await(`location.search == "?q=shop-eu" && document.querySelectorAll("tbody tr").length == 2`)
		b.do(chromedp.Reload())
		b.await(`document.querySelector("[name=q]").value == "shop-eu" && document.querySelectorAll("tbody tr").length == 2`)
		b.do(slash, chromedp.KeyEvent(kb.ArrowDown+strings.Repeat(kb.ArrowRight, 3)+"j"))
		b.photograph("search")
		b.do(chromedp.KeyEvent(kb.Enter))
		b.await(`location.pathname == "/resources/argocd.Application/checkout.shop-eu-2-111122223333-eu-west-1"`)
		b.await(`document.querySelectorAll(".graph a").length >= 4 && document.querySelectorAll(".graph path").length >= 3`)
	})

	t.Run("a command is copied whole", func(t *testing.T) {
		b := browser{t, b.ctx}
		b.do(chromedp.Navigate(origin+"/attention"), chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
			for _, name := range []string{"clipboard-read", "clipboard-write"} {
				allow := cdpbrowser.SetPermissionParams{Permission: &cdpbrowser.PermissionDescriptor{Name: name}, Setting: cdpbrowser.PermissionSettingGranted}
				if _, err := cdp.Call(ctx, chromedp.FromContext(b.ctx).Browser, cdpbrowser.SetPermission, allow); err != nil {
					return err
				}
			}
			return nil
		}), chromedp.Click(chromedp.CSS("[data-copy]")))
		b.sees("Copied")
		b.eval(`navigator.clipboard.readText().then(text => window.pasted = text)`)
		b.await(`window.pasted == "muster approve argocd.Cluster/warehouse-fra"`)
	})

	t.Run("a cluster arrives and leaves by itself", func(t *testing.T) {
		b := browser{t, b.ctx}
		b.do(chromedp.Navigate(origin))
		b.sees("shop-preview")
		b.await(`!document.body.innerText.includes("shop-preview")`)
	})
}

func registration(name, note string) string {
	return fmt.Sprintf(`{kind: argocd.Cluster, name: %s, spec: {server: "https://%[1]s.example.com", metadata: {annotations: {note: %q}}, config: {bearerToken: {fromSecret: muster/inputs/sandbox, key: token}}}}`, name, note)
}

func TestAPageGoesFromEmptyToLiveToStopped(t *testing.T) {
	const markup = `<img src=x onerror="window.ran=1"></script><script>window.ran=1</script>`
	w, b := sandboxtest.New(t, sandboxtest.NoSchedules), newBrowser(t)
	url, stop := serve(t, cli.Environment{AWS: new(w.AWS()), Prefix: w.Prefix}, "ui")
	b.do(chromedp.Navigate(originOf(url)))
	b.sees("Open the whole URL")

	// A terminal in a browser is another origin, and its link must work.
	terminal := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprintf(w, `<!doctype html><a href=%q>open</a>`, url)
	}))
	defer terminal.Close()
	b.do(chromedp.Navigate(terminal.URL), chromedp.Click(chromedp.CSS("a")))
	b.sees("No resources yet")
	b.photograph("empty")

	w.Apply(registration("m", markup))
	b.await(`document.querySelectorAll("tbody tr").length == 1`)
	b.do(chromedp.KeyEvent("j"))
	w.Apply(registration("a", ""))
	b.await(`document.querySelectorAll("tbody tr").length == 2`)
	if focused := b.eval("document.activeElement.innerText"); focused != "m" {
		t.Errorf("after a row arrived above it, the focus is on %q", focused)
	}

	w.Await("argocd.Cluster/m", state.Ready)
	b.do(chromedp.Navigate(originOf(url) + "/resources/argocd.Cluster/m"))
	w.ArgoCD.Edit("https://m.example.com", func(c *argocd.Cluster) { c.Annotations["note"] = "edited " + markup })
	w.Sweep()
	b.sees(markup, strconv.Quote("edited "+markup))
	if got := b.eval(`[window.ran, document.querySelectorAll("main img, main script").length]`); got != ",0" {
		t.Errorf("text became markup: %s", got)
	}

	// The same host's other ports share its cookies.
	b.do(chromedp.Navigate(terminal.URL))
	b.eval(fmt.Sprintf(`fetch(%q, {credentials: "include", mode: "no-cors"}).then(() => window.got = "an answer", () => window.got = "nothing")`, originOf(url)))
	b.await(`window.got == "nothing"`)

	b.do(chromedp.Navigate(originOf(url)))
	stop()
	b.sees("has stopped")
	b.photograph("stopped")
}
