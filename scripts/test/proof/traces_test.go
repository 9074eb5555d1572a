package proof_test

import (
	"encoding/json"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
)

// collector stands in for the X-Ray daemon.
type collector struct {
	address string

	mu       sync.Mutex
	segments []string
	secrets  map[string]string
}

// There is one for the process, as the X-Ray SDK reads its daemon's address once.
var traces = &collector{secrets: map[string]string{presigned: "the response URL", unprinted: "a hidden value"}}

func (c *collector) listen() error {
	conn, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return err
	}
	_ = conn.SetReadBuffer(8 << 20)
	c.address = conn.LocalAddr().String()
	go func() {
		for packet := make([]byte, 1<<16); ; {
			n, err := conn.Read(packet)
			if err != nil {
				return
			}
			_, segment, _ := strings.Cut(string(packet[:n]), "\n")
			c.mu.Lock()
			c.segments = append(c.segments, segment)
			c.mu.Unlock()
		}
	}()
	return os.Setenv("AWS_XRAY_DAEMON_ADDRESS", c.address)
}

func (c *collector) watchFor(secrets map[string]string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.Copy(c.secrets, secrets)
}

func (c *collector) received() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clip(c.segments)
}

// search reads each distinct text in the segments once, as there are many secrets to look for.
func (c *collector) search(t *testing.T) {
	texts := map[string]bool{}
	for _, segment := range c.received() {
		for text := range strings.SplitSeq(segment, `,"`) {
			if name, _, _ := strings.Cut(text, `"`); !slices.Contains([]string{"id", "trace_id", "parent_id", "start_time", "end_time"}, name) {
				texts[text] = true
			}
		}
	}
	if len(texts) == 0 {
		t.Error("nothing was traced")
	}
	for _, leak := range find(c.secrets, "a trace", strings.Join(slices.Collect(maps.Keys(texts)), "\n")) {
		t.Error(leak)
	}
}

func TestOneTraceRunsFromTheQueueThroughTheWorkflowToTheServer(t *testing.T) {
	w := newWatch(t, registration)
	eventDoor.live(t, w.world, registration, first)
	root, _, _ := strings.Cut(strings.TrimPrefix(w.Runs(registration.address)[0].TraceHeader, "Root="), ";")
	w.Eventually("the trace has the start of the run, the call to Argo CD and the outcome", func() bool {
		var names []string
		for _, text := range traces.received() {
			var segment struct{ Name string }
			if strings.Contains(text, `"trace_id":"`+root+`"`) && json.Unmarshal([]byte(text), &segment) == nil {
				names = append(names, segment.Name)
			}
		}
		return slices.Contains(names, "SFN") && slices.Contains(names, "127.0.0.1") && slices.Contains(names, "EventBridge")
	})
}
