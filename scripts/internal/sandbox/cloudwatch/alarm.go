package cloudwatch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Alarm is an AWS::CloudWatch::Alarm, on one metric or on the difference of two.
type Alarm struct {
	AlarmName, AlarmDescription string
	AlarmActions                []string
	Metric
	Statistic string
	Period    int
	Metrics   []struct {
		ID, Expression string
		MetricStat     Stat
	}
	EvaluationPeriods, DatapointsToAlarm int
	Threshold                            float64
	ComparisonOperator, TreatMissingData string
}

// Stat is a statistic of a metric over a period, in seconds.
type Stat struct {
	Metric Metric
	Stat   string
	Period int
}

// Fires refuses an alarm that it would not evaluate as CloudWatch does.
func (m *Metrics) Fires(a Alarm) (bool, error) {
	terms, err := a.terms()
	if err != nil {
		return false, fmt.Errorf("the sandbox cannot evaluate the alarm %s: %w", a.AlarmName, err)
	}
	breaches := 0
	for period := range a.EvaluationPeriods {
		value, found := m.datapoint(terms[0], period)
		if len(terms) > 1 {
			less, foundLess := m.datapoint(terms[1], period)
			value, found = value-less, found || foundLess
		}
		if found && (value >= a.Threshold) == (a.ComparisonOperator != "LessThanThreshold") || !found && a.TreatMissingData == "breaching" {
			breaches++
		}
	}
	return breaches >= cmp.Or(a.DatapointsToAlarm, a.EvaluationPeriods), nil
}

// terms gives the metric, and the one that is taken from it if there is one.
func (a Alarm) terms() ([]Stat, error) {
	terms, byID := []Stat{{a.Metric, a.Statistic, a.Period}}, map[string]Stat{}
	for _, query := range a.Metrics {
		byID[query.ID] = query.MetricStat
	}
	for _, query := range a.Metrics {
		if left, right, _ := strings.Cut(query.Expression, " - "); query.Expression != "" {
			terms = []Stat{byID[left], byID[right]}
		}
	}
	switch {
	case slices.ContainsFunc(terms, func(s Stat) bool { return s.Stat != "Sum" && s.Stat != "Maximum" || s.Period < 60 }):
		return nil, fmt.Errorf("it knows only a sum or a maximum by the minute, and one such less another: %v", terms)
	case a.ComparisonOperator != "GreaterThanOrEqualToThreshold" && a.ComparisonOperator != "LessThanThreshold":
		return nil, fmt.Errorf("it does not know %s", a.ComparisonOperator)
	case a.TreatMissingData != "breaching" && a.TreatMissingData != "notBreaching":
		return nil, fmt.Errorf("it does not treat missing data as %q", a.TreatMissingData)
	}
	return terms, nil
}
