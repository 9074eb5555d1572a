package cloudhsm

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/muster/muster/scripts/internal/sim/awsrpc"
)

// Tag is one tag of a cluster or a backup.
type Tag struct{ Key, Value string }

const maxTags = 50

var tagPattern = regexp.MustCompile(`^[\p{L}\p{Z}\p{N}_.:/=+\-@]*$`)

func tagList(tags map[string]string) []Tag {
	var list []Tag
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		list = append(list, Tag{key, tags[key]})
	}
	return list
}

func addTags(tags map[string]string, list []Tag) error {
	if len(list) < 1 || len(list) > maxTags {
		return malformed("tagList", strconv.Itoa(len(list))+" tags")
	}
	merged := maps.Clone(tags)
	for _, tag := range list {
		if tag.Key == "" || utf8.RuneCountInString(tag.Key) > 128 || utf8.RuneCountInString(tag.Value) > 256 || !tagPattern.MatchString(tag.Key+tag.Value) {
			return malformed("tagList", tag.Key)
		}
		if strings.HasPrefix(strings.ToLower(tag.Key), "aws:") {
			return awsrpc.Errorf("CloudHsmTagException", "Tag keys that start with 'aws:' are reserved.")
		}
		merged[tag.Key] = tag.Value
	}
	if len(merged) > maxTags {
		return awsrpc.Errorf("CloudHsmResourceLimitExceededException", "A resource has a limit of %d tags.", maxTags)
	}
	maps.Copy(tags, merged)
	return nil
}

type tagInput struct {
	awsrpc.Paging
	ResourceID string `json:"ResourceId"`
	TagList    []Tag
	TagKeyList []string
}

func (s *Simulator) tagsOf(p place, id string) (map[string]string, error) {
	if strings.HasPrefix(id, "backup-") {
		b, err := s.backup(p, id)
		if err != nil {
			return nil, err
		}
		return b.tags, nil
	}
	c, err := s.cluster(p, id)
	if err != nil {
		return nil, err
	}
	return c.tags, nil
}

func (s *Simulator) tagResource(p place, in tagInput) (out struct{}, err error) {
	tags, err := s.tagsOf(p, in.ResourceID)
	if err != nil {
		return out, err
	}
	if err := addTags(tags, in.TagList); err != nil {
		return out, err
	}
	s.record(in.ResourceID, "TagResource")
	return out, nil
}

func (s *Simulator) untagResource(p place, in tagInput) (out struct{}, err error) {
	tags, err := s.tagsOf(p, in.ResourceID)
	if err != nil {
		return out, err
	}
	if len(in.TagKeyList) < 1 || len(in.TagKeyList) > maxTags {
		return out, malformed("tagKeyList", strconv.Itoa(len(in.TagKeyList))+" keys")
	}
	for _, key := range in.TagKeyList {
		delete(tags, key)
	}
	s.record(in.ResourceID, "UntagResource")
	return out, nil
}

type listTagsOutput struct {
	TagList   []Tag
	NextToken string `json:",omitempty"`
}

func (s *Simulator) listTags(p place, in tagInput) (out listTagsOutput, err error) {
	tags, err := s.tagsOf(p, in.ResourceID)
	if err != nil {
		return out, err
	}
	out.TagList, out.NextToken, err = page(s, tagList(tags), in.Paging, 100)
	return out, err
}
