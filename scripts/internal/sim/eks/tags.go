package eks

import (
	"cmp"
	"maps"
	"net/http"
	"strings"
	"unicode"
	"unicode/utf8"
)

const maxTags, longestKey, longestValue = 50, 128, 256

func fitsTag(text string, longest int) bool {
	return utf8.RuneCountInString(text) <= longest && !strings.ContainsFunc(text, func(r rune) bool {
		return !unicode.In(r, unicode.L, unicode.Z, unicode.N) && !strings.ContainsRune("_.:/=+@-", r)
	})
}

type tagList struct {
	Tags map[string]string `json:"tags"`
}

func checkTags(tags map[string]string) error {
	if len(tags) > maxTags {
		return invalid("A resource may have at most %d tags.", maxTags)
	}
	for key, value := range tags {
		if key == "" || !fitsTag(key, longestKey) || !fitsTag(value, longestValue) || strings.HasPrefix(strings.ToLower(key), "aws:") {
			return invalid("The tag %q is not valid.", key)
		}
	}
	return nil
}

// tagsOf finds the tags of the caller's cluster or access entry.
func (s *Simulator) tagsOf(c call) (map[string]string, error) {
	arn := c.PathValue("arn")
	_, path, _ := strings.Cut(arn, "/")
	name, _, _ := strings.Cut(path, "/")
	if found, ok := s.clusters[ARN(c.caller.Account, c.caller.Region, name)]; ok {
		if found.ARN == arn {
			return found.Tags, nil
		}
		for _, entry := range found.entries {
			if entry.ARN == arn {
				return entry.Tags, nil
			}
		}
	}
	return nil, &apiError{http.StatusNotFound, "NotFoundException", "Resource not found: " + arn}
}

func (s *Simulator) listTagsForResource(c call) (any, error) {
	tags, err := s.tagsOf(c)
	return tagList{tags}, err
}

func (s *Simulator) tagResource(c call) (any, error) {
	var added tagList
	tags, err := s.tagsOf(c)
	if err := cmp.Or(err, c.decode(&added)); err != nil {
		return nil, err
	}
	merged := maps.Clone(tags)
	maps.Copy(merged, added.Tags)
	if err := checkTags(merged); err != nil {
		return nil, err
	}
	maps.Copy(tags, merged)
	s.recordCall(c, "TagResource", map[string]any{"resourceArn": c.PathValue("arn"), "tags": added.Tags}, nil)
	return struct{}{}, nil
}

func (s *Simulator) untagResource(c call) (any, error) {
	tags, err := s.tagsOf(c)
	if err != nil {
		return nil, err
	}
	keys := c.URL.Query()["tagKeys"]
	for _, key := range keys {
		delete(tags, key)
	}
	s.recordCall(c, "UntagResource", map[string]any{"resourceArn": c.PathValue("arn"), "tagKeys": keys}, nil)
	return struct{}{}, nil
}
