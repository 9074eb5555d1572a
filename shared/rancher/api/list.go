package api

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
)

const (
	v1PageSize    = "200"
	largestV3Page = "10000"
)

// List reads every page of a collection, and gives all of it or an error.
// Rancher ignores a filter that it does not know, so matches are checked here too.
func (c *Client) List(ctx context.Context, path string, filter map[string]string) ([]Object, error) {
	return c.Sift(ctx, path, filter, Sieve{})
}

// Sift is List for what a sieve keeps.
func (c *Client) Sift(ctx context.Context, path string, filter map[string]string, sieve Sieve) ([]Object, error) {
	query := url.Values{}
	for field, value := range filter {
		query.Set(field, value)
	}
	if sieve.LargePages {
		query.Set("limit", largestV3Page)
	}
	var objects []Object
	listed, asked := map[string]bool{}, map[string]bool{}
	for {
		target := path
		if len(query) > 0 {
			target += "?" + query.Encode()
		}
		if asked[target] {
			return nil, fmt.Errorf("list %s: its pages go round in a circle", path)
		}
		asked[target] = true

		p, err := c.readPage(ctx, target, sieve)
		if err != nil {
			return nil, err
		}
		// A marker whose object has vanished starts the list again.
		for _, object := range slices.DeleteFunc(p.objects, func(o Object) bool { return listed[o.ID()] || !o.Matches(filter) }) {
			listed[object.ID()] = true
			objects = append(objects, object)
		}
		if p.pagination.Next == "" {
			return objects, nil
		}
		// Only the link's query is used: its host follows headers that a proxy sets.
		next, err := url.Parse(p.pagination.Next)
		if err != nil {
			return nil, fmt.Errorf("list %s: the link to the next page is not a URL", path)
		}
		maps.Copy(query, next.Query())
	}
}

// SiftV1 is Sift for a collection of /v1, which has no filter and pages otherwise.
func (c *Client) SiftV1(ctx context.Context, path string, sieve Sieve) ([]Object, error) {
	var objects []Object
	asked := map[string]bool{}
	for query := (url.Values{"limit": {v1PageSize}}); ; {
		p, err := c.readPage(ctx, path+"?"+query.Encode(), sieve)
		if err != nil {
			return nil, err
		}
		if asked[p.continued] {
			return nil, fmt.Errorf("list %s: its pages go round in a circle", path)
		}
		if objects = append(objects, p.objects...); p.continued == "" {
			return objects, nil
		}
		asked[p.continued] = true
		query.Set("continue", p.continued)
	}
}
