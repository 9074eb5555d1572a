package store

import (
	"encoding/json"
	"errors"
	"hash/crc32"
	"strconv"

	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// A live record, its spec if that is large, and its tombstone are items of their own.

const (
	// recordFormat is the format of those items. Changing shards needs a new one.
	recordFormat = 2
	shards       = 4
	// A spec that is larger is written once for each generation, and not with each step.
	largestInlineSpec = 4 << 10
	// specSuffix sorts a spec straight after its record, as no name has a lower character.
	specSuffix = "#spec"
)

// RecordPartitions matches the partitions of a system's records, for IAM.
func RecordPartitions(system string) []string {
	return []string{"resource#" + system + "#*", "deleted#" + system + "#*"}
}

func shardOf(address resource.Address) uint32 { return crc32.ChecksumIEEE([]byte(address)) % shards }

func partition(sort, system string, shard uint32) string {
	return sort + "#" + system + "#" + strconv.Itoa(int(shard))
}

func liveKey(a resource.Address) key {
	return key{partition("resource", a.System(), shardOf(a)), string(a)}
}
func tombstoneKey(a resource.Address) key {
	return key{partition("deleted", a.System(), shardOf(a)), string(a)}
}
func specKey(a resource.Address) key { return key{liveKey(a).PK, string(a) + specSuffix} }

func keyOf(r *state.Record) key {
	if r.Live() {
		return liveKey(r.Address())
	}
	return tombstoneKey(r.Address())
}

func hasLargeSpec(r *state.Record) bool { return len(r.Document.Spec) > largestInlineSpec }

// itemOf gives a record's own item.
func itemOf(r *state.Record) item {
	i, body := item{key: keyOf(r), Format: recordFormat}, *r
	if body.Unlogged = nil; hasLargeSpec(r) {
		i.Digest, body.Document.Spec = encode.Digest(string(r.Document.Spec)), nil
	}
	i.Body = string(encode.JSON(body))
	return i
}

// recordOf decodes a record's item of any format. Spec is the item of its spec, if it has one.
func recordOf(i, spec item) *state.Record {
	address := resource.Address(i.SK)
	decode := bodyOf[state.Record]
	if i.PK == Format1Partition {
		decode = upgrade
	}
	r, err := decode(i)
	switch {
	case err != nil:
	case r.Address() != address:
		err = errors.New("it holds no document of this address")
	case i.Digest != spec.Digest:
		err = errors.New("the item of its spec is missing")
	case i.Digest != "":
		r.Document.Spec = json.RawMessage(spec.Body)
	}
	if err != nil {
		return state.Corrupt(address, err)
	}
	r.Stored = state.Stored{Version: i.Version, Format: i.Format}
	return &r
}
