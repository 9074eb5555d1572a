// Package cloudwatch keeps metrics, and evaluates a template's alarms on them.
package cloudwatch

import (
	"bytes"
	"encoding/json"
	"fmt"
	"sync"
	"time"
)

// Metric names a series.
type Metric struct {
	Namespace, MetricName string
	Dimensions            []Dimension
}

// Dimension is part of a metric's name.
type Dimension struct{ Name, Value string }

// Metrics holds what has been measured, by the minute.
type Metrics struct {
	Now func() time.Time

	mu     sync.Mutex
	series map[string]map[int64]statistics
}

// statistics is keyed by CloudWatch's names for them.
type statistics map[string]float64

// Put adds a measurement, as of now.
func (m *Metrics) Put(metric Metric, value float64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	name, minute := fmt.Sprint(metric), m.Now().Unix()/60
	if m.series == nil {
		m.series = map[string]map[int64]statistics{}
	}
	if m.series[name] == nil {
		m.series[name] = map[int64]statistics{}
	}
	so := m.series[name][minute]
	m.series[name][minute] = statistics{"Sum": so["Sum"] + value, "Maximum": max(so["Maximum"], value)}
}

// Write takes functions' logs, and keeps the metrics that are embedded in them.
func (m *Metrics) Write(logs []byte) (int, error) {
	for line := range bytes.Lines(logs) {
		if !bytes.Contains(line, []byte(`"_aws"`)) {
			continue
		}
		var fields map[string]any
		var entry struct {
			AWS struct {
				CloudWatchMetrics []struct {
					Namespace  string
					Dimensions [][]string
					Metrics    []struct{ Name string }
				}
			} `json:"_aws"`
		}
		// CloudWatch too passes over a line that it cannot read.
		_, _ = json.Unmarshal(line, &entry), json.Unmarshal(line, &fields)
		for _, set := range entry.AWS.CloudWatchMetrics {
			for _, names := range set.Dimensions {
				var dimensions []Dimension
				for _, name := range names {
					dimensions = append(dimensions, Dimension{name, fmt.Sprint(fields[name])})
				}
				for _, metric := range set.Metrics {
					if value, is := fields[metric.Name].(float64); is {
						m.Put(Metric{set.Namespace, metric.Name, dimensions}, value)
					}
				}
			}
		}
	}
	return len(logs), nil
}

// datapoint is a statistic of one period. Period 0 ends with the present minute.
func (m *Metrics) datapoint(s Stat, period int) (value float64, found bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	minutes, series := int64(s.Period/60), m.series[fmt.Sprint(s.Metric)]
	for back := range minutes {
		so, measured := series[m.Now().Unix()/60-int64(period)*minutes-back]
		if found = found || measured; s.Stat == "Sum" {
			value += so[s.Stat]
		} else {
			value = max(value, so[s.Stat])
		}
	}
	return value, found
}
