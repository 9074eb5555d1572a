package dynamodb

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// table is a copy of a table with string keys, each partition in order.
type table struct {
	hashKey, rangeKey string
	partitions        map[string][]row
	// behind holds the keys that have been written since kumo was last told.
	behind map[[2]string]bool
}

type row struct {
	sortKey string
	item    Item
}

func search(rows []row, sortKey string) (int, bool) {
	return slices.BinarySearchFunc(rows, sortKey, func(r row, key string) int { return strings.Compare(r.sortKey, key) })
}

// set applies a put, or a delete if the action has no item.
func (t *table) set(a Action) {
	partition, sortKey := a.keys().Text(t.hashKey), a.keys().Text(t.rangeKey)
	rows := t.partitions[partition]
	t.behind[[2]string{partition, sortKey}] = true
	switch i, found := search(rows, sortKey); {
	case found && a.Item != nil:
		rows[i].item = a.Item
	case found:
		t.partitions[partition] = slices.Delete(rows, i, i+1)
	case a.Item != nil:
		t.partitions[partition] = slices.Insert(rows, i, row{sortKey, a.Item})
	}
}

func (t *table) find(key Item) Item {
	rows := t.partitions[key.Text(t.hashKey)]
	if i, found := search(rows, key.Text(t.rangeKey)); found {
		return rows[i].item
	}
	return nil
}

func (t *table) get(a Action) *bytes.Buffer {
	if a.ProjectionExpression != "" || len(a.Key) != 2 {
		return nil
	}
	item := t.find(a.Key)
	if item == nil {
		return bytes.NewBufferString("{}")
	}
	reply := bytes.NewBufferString(`{"Item":`)
	item.encode(reply)
	reply.WriteByte('}')
	return reply
}

var keyCondition = regexp.MustCompile(`^(\w+) = (:\w+)(?: AND begins_with\((\w+), (:\w+)\))?$`)

func (t *table) bounds(a Action) (partition, prefix string, ok bool) {
	m := keyCondition.FindStringSubmatch(a.KeyConditionExpression)
	if m == nil || a.IndexName != "" || m[1] != t.hashKey || m[3] != "" && m[3] != t.rangeKey {
		return "", "", false
	}
	return a.ExpressionAttributeValues.Text(m[2]), a.ExpressionAttributeValues.Text(m[4]), true
}

// query answers a forward query for whole items by partition and prefix, and leaves any other to kumo.
func (t *table) query(a Action) (page *bytes.Buffer) {
	partition, prefix, ok := t.bounds(a)
	if !ok || a.FilterExpression != "" || a.ProjectionExpression != "" || a.Select != "" || a.ScanIndexForward != nil {
		return nil
	}
	rows := t.partitions[partition]
	start, _ := search(rows, prefix)
	if a.ExclusiveStartKey != nil {
		start, _ = search(rows, a.ExclusiveStartKey.Text(t.rangeKey)+"\x00")
	}
	page = bytes.NewBufferString(`{"Items":[`)
	count := 0
	for _, r := range rows[start:min(start+a.Limit, len(rows))] {
		if !strings.HasPrefix(r.sortKey, prefix) {
			break
		}
		if count++; count > 1 {
			page.WriteByte(',')
		}
		r.item.encode(page)
	}
	fmt.Fprintf(page, `],"Count":%d,"ScannedCount":%[1]d`, count)
	// As on AWS, a full page names a next one even if that turns out empty.
	if count == a.Limit {
		last := rows[start+count-1].item
		page.WriteString(`,"LastEvaluatedKey":`)
		Item{t.hashKey: last[t.hashKey], t.rangeKey: last[t.rangeKey]}.encode(page)
	}
	page.WriteByte('}')
	return page
}

// encode spares the values the second parse that json.Marshal would give them.
func (i Item) encode(to *bytes.Buffer) {
	separator := '{'
	for name, value := range i {
		fmt.Fprintf(to, "%c%q:%s", separator, name, value)
		separator = ','
	}
	to.WriteByte('}')
}

// Items lists a table's contents in key order.
func (s *Service) Items(tableName string) []Item {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var items []Item
	partitions := s.tables[tableName].partitions
	for _, partition := range slices.Sorted(maps.Keys(partitions)) {
		for _, r := range partitions[partition] {
			items = append(items, r.item)
		}
	}
	return items
}
