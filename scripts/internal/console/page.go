package console

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"html/template"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// frame is what every page has around its own View.
type frame struct {
	Title, Tab, Deployment string
	Caller                 apiv1.Identity
	// Fleet is nil until the first read has ended.
	Fleet *snapshot
	// Stale is why Fleet could not be read again.
	Stale error
	// RefreshIn is in milliseconds.
	RefreshIn int64
	Problem   *problem
	View      any
	here      url.URL
}

// problem takes a page's place, and says what to do.
type problem struct {
	Code                           int
	Title, Detail, Advice, Command string
}

func (p *problem) Error() string { return p.Title }

// IsLoading is true of the one problem that passes by itself.
func (p *problem) IsLoading() bool { return p.Code == http.StatusOK }

var errLoading = &problem{Code: http.StatusOK, Title: "Reading the fleet", Advice: "This page fills in by itself. A deployment that has been idle can take a minute to wake."}

func unreachable(err error) *problem {
	return &problem{
		Code: http.StatusBadGateway, Title: "Muster did not answer", Detail: err.Error(), Command: "muster whoami",
		Advice: "This page keeps trying. If your AWS session has ended, sign in again, and restart muster ui if that does not help. To test your access:",
	}
}

// need gives the problem of a page that cannot do without the fleet, or the whole of it.
func (f *frame) need(whole bool) error {
	switch {
	case f.Fleet != nil && (!whole || !f.Fleet.Partial):
		return nil
	case f.Stale != nil:
		return unreachable(f.Stale)
	}
	return errLoading
}

// Param reads one of the URL's filters.
func (f *frame) Param(name string) string { return strings.TrimSpace(f.here.Query().Get(name)) }

// With is this view's URL with one parameter changed. Any other change leads back to the first page.
func (f *frame) With(name string, value any) string {
	to, query := f.here, f.here.Query()
	query.Del("page")
	query.Set(name, fmt.Sprint(value))
	maps.DeleteFunc(query, func(name string, values []string) bool { return name == "key" || strings.Join(values, "") == "" })
	to.RawQuery = query.Encode()
	return to.RequestURI()
}

// matches is true if each word of the search is in one of the texts.
func matches(search string, texts ...string) bool {
	if search == "" {
		return true
	}
	all := strings.ToLower(strings.Join(texts, " "))
	return !slices.ContainsFunc(strings.Fields(strings.ToLower(search)), func(word string) bool { return !strings.Contains(all, word) })
}

// paging says which part of a list is shown. Previous and Next are URLs, or empty.
type paging struct {
	From, To, Of   int
	Previous, Next string
}

func pageOf[T any](f *frame, all []T, size int) ([]T, paging) {
	number, _ := strconv.Atoi(f.Param("page")) // anything else is the first
	number = max(1, min(number, (len(all)+size-1)/size))
	p := paging{From: (number-1)*size + 1, To: min(number*size, len(all)), Of: len(all)}
	if number > 1 {
		p.Previous = f.With("page", number-1)
	}
	if p.To < p.Of {
		p.Next = f.With("page", number+1)
	}
	return all[p.From-1 : p.To], p
}

func (c *Console) page(name string, fill func(*http.Request, *frame) error) http.Handler {
	html := template.Must(template.New("frame.html").Funcs(functions).ParseFS(files, "pages/frame.html", "pages/parts.html", "pages/"+name+".html"))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		now := c.feed.current(r.Context(), r.Header.Get("Muster-Refresh") != "")
		f := &frame{Tab: name, Deployment: c.Deployment, Caller: c.Caller, Fleet: now.snapshot, Stale: now.err, RefreshIn: 2500, here: *r.URL}
		if now.err == nil && (now.behind || now.Partial) {
			f.RefreshIn = 100
		}
		code := http.StatusOK
		if err := fill(r, f); err != nil {
			own, _ := errors.AsType[*problem](err)
			f.Problem = cmp.Or(own, unreachable(err))
			code, f.Title = f.Problem.Code, cmp.Or(f.Title, f.Problem.Title)
		}
		var text bytes.Buffer
		if err := html.Execute(&text, f); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.WriteHeader(code)
		_, _ = text.WriteTo(w) // the tab may have closed
	})
}

var functions = template.FuncMap{
	"link": linkTo, "tone": toneOf, "count": count, "number": number, "ago": ago, "value": valueOf, "heading": headingOf,
	"stamp": func(at time.Time) string { return at.UTC().Format(time.RFC3339) },
	"first": func(n int, all []resource.Address) []resource.Address { return all[:min(n, len(all))] },
	"minus": func(a, b int) int { return a - b },
	"join":  strings.Join,
}

func linkTo(address resource.Address) string {
	return "/resources/" + url.PathEscape(address.Kind()) + "/" + url.PathEscape(address.Name())
}

// toneOf gives the class that a status or a need is drawn in. Each has a shape as well as a colour.
func toneOf(word any) string {
	switch fmt.Sprint(word) {
	case string(state.Ready):
		return "good"
	case string(state.Failed), string(apiv1.NeedsFix), string(apiv1.StatusUnreachable):
		return "bad"
	case string(state.Drifted), string(apiv1.NeedsRepair):
		return "drift"
	case string(state.Pending), string(state.Working), string(state.Deleting):
		return "busy"
	case string(state.Unknown), string(apiv1.NeedsCheck):
		return "unsure"
	}
	return "wait"
}

func number(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", number(n/1000), n%1000)
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}

func ago(at time.Time) string {
	switch since := time.Since(at); {
	case since < time.Minute:
		return "just now"
	case since < time.Hour:
		return count(int(since.Minutes()), "minute") + " ago"
	case since < 48*time.Hour:
		return count(int(since.Hours()), "hour") + " ago"
	}
	return at.Local().Format("2 Jan 2006")
}
