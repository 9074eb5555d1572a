package infra

import (
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	cloudwatch "github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatchactions"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/aws/aws-cdk-go/awscdk/v2/interfaces/interfacesawscloudwatch"

	"github.com/muster/muster/functions"
	"github.com/muster/muster/functions/all"
	"github.com/muster/muster/shared/telemetry"
)

const (
	alarmPeriod = 5 * time.Minute
	cloudWatch  = "cloudwatch.amazonaws.com"
)

type alarm struct {
	name, meaning string
	metric        cloudwatch.IMetric
	// It fires when breaches of the last periods have breached.
	breaches, periods float64
	// heartbeat turns the alarm round: it fires when the metric is not heard of.
	heartbeat bool
}

func (p *ControlPlane) alarms() []alarm {
	sweep := p.props.SweepInterval
	alarms := []alarm{
		{
			name: "failed", meaning: "A resource failed. Find it with: muster list --status Failed",
			metric: p.metric(telemetry.ResourcesFailed, "Sum", alarmPeriod), breaches: 1, periods: 1,
		},
		{
			name: "action-needed", meaning: "Muster waits for a person, or warns of something. Start with: muster list --status Waiting",
			metric: p.metric(telemetry.ActionsNeeded, "Sum", alarmPeriod), breaches: 1, periods: 1,
		},
		{
			name: "drift", meaning: "A resource differs from its document. Find it with: muster list --status Drifted",
			// Two intervals hold a sweep's report however its start wanders.
			metric: p.metric(telemetry.ResourcesDrifted, "Maximum", sweep), breaches: 1, periods: 2,
		},
		{
			name: "unchecked", meaning: "Sweeps keep failing to look at a resource. Find it with: muster list --status Unknown",
			metric: p.metric(telemetry.ResourcesUnknown, "Maximum", sweep), breaches: 3, periods: 3,
		},
		{
			name: "dead-letters", meaning: "A request could not be processed and waits in the dead-letter queue.",
			metric: p.deadRequests.MetricApproximateNumberOfMessagesVisible(nil), breaches: 1, periods: 1,
		},
		{
			name: "sweep-missed", meaning: "No drift sweep has finished for three intervals. Run: muster doctor",
			metric: p.metric(telemetry.SweepsCompleted, "Sum", sweep), breaches: 3, periods: 3, heartbeat: true,
		},
		{
			name: "janitor-failing", meaning: "The janitor keeps failing or does not run, so dead runs and unsent answers are not recovered.",
			metric: successes(p.Functions[functions.Janitor]), breaches: 3, periods: 3, heartbeat: true,
		},
	}
	if p.deadEvents != nil {
		alarms = append(alarms, alarm{
			name: "dead-events", meaning: "The bus could not use the encryption key, and has set events aside. Run: muster doctor",
			metric: p.deadEvents.MetricApproximateNumberOfMessagesVisible(nil), breaches: 1, periods: 1,
		})
	}
	return alarms
}

// successes also falls to nothing when a function is throttled or never called,
// which its errors would not show.
func successes(function awslambda.Function) cloudwatch.IMetric {
	return cloudwatch.NewMathExpression(&cloudwatch.MathExpressionProps{
		Expression:   new("invocations - errors"),
		UsingMetrics: &map[string]cloudwatch.IMetric{"invocations": function.MetricInvocations(nil), "errors": function.MetricErrors(nil)},
		Period:       seconds(alarmPeriod),
	})
}

func (p *ControlPlane) addMonitoring() {
	p.addAlarmTopic()
	notify := awscloudwatchactions.NewSnsAction(p.Alarms)
	var made []interfacesawscloudwatch.IAlarmRef
	for _, a := range p.alarms() {
		props := &cloudwatch.AlarmProps{
			AlarmName:          p.name(a.name),
			AlarmDescription:   &a.meaning,
			Metric:             a.metric,
			EvaluationPeriods:  &a.periods,
			DatapointsToAlarm:  &a.breaches,
			Threshold:          new(1.0),
			ComparisonOperator: cloudwatch.ComparisonOperator_GREATER_THAN_OR_EQUAL_TO_THRESHOLD,
			TreatMissingData:   cloudwatch.TreatMissingData_NOT_BREACHING,
		}
		if a.heartbeat {
			props.ComparisonOperator = cloudwatch.ComparisonOperator_LESS_THAN_THRESHOLD
			props.TreatMissingData = cloudwatch.TreatMissingData_BREACHING
		}
		alarm := cloudwatch.NewAlarm(p.Construct, new(a.name+"-alarm"), props)
		alarm.AddAlarmAction(notify)
		made = append(made, alarm)
	}
	p.addDashboard(made)
}

func (p *ControlPlane) newTopic(id, name string) awssns.Topic {
	return awssns.NewTopic(p.Construct, &id, &awssns.TopicProps{TopicName: p.name(name), MasterKey: p.props.EncryptionKey, EnforceSSL: new(true)})
}

func (p *ControlPlane) addAlarmTopic() {
	topic := p.newTopic("Alarms", "alarms")
	p.Alarms = topic
	// Demanding TLS replaces the topic's default policy, which let CloudWatch in.
	topic.AddToResourcePolicy(allowService(cloudWatch, topic.TopicArn(), fromThisAccount(), "sns:Publish"))
	if key := p.props.EncryptionKey; key != nil {
		key.AddToResourcePolicy(allowService(cloudWatch, new("*"), fromThisAccount(), "kms:Decrypt", "kms:GenerateDataKey*"), nil)
	}
}

func (p *ControlPlane) addDashboard(alarms []interfacesawscloudwatch.IAlarmRef) {
	graph := func(title string, metrics ...cloudwatch.IMetric) cloudwatch.IWidget {
		return cloudwatch.NewGraphWidget(&cloudwatch.GraphWidgetProps{Title: &title, Left: &metrics, Width: new(8.0)})
	}
	runs := func(metric string) []cloudwatch.IMetric {
		var metrics []cloudwatch.IMetric
		for _, system := range all.Systems() {
			metrics = append(metrics, cloudwatch.NewMetric(&cloudwatch.MetricProps{
				Namespace: new("AWS/States"), MetricName: &metric, Statistic: new("Sum"), Label: &system.Name,
				DimensionsMap: &map[string]*string{"StateMachineArn": new(p.placeholders.Replace(
					"arn:${Partition}:states:${Region}:${Account}:stateMachine:${Prefix}-" + system.Name))},
			}))
		}
		return metrics
	}
	sweep := p.props.SweepInterval
	labelled := func(label string) *cloudwatch.MetricOptions { return &cloudwatch.MetricOptions{Label: &label} }
	cloudwatch.NewDashboard(p.Construct, new("Dashboard"), &cloudwatch.DashboardProps{
		DashboardName: p.name(*awscdk.Aws_REGION()),
		Widgets: &[]*[]cloudwatch.IWidget{
			{cloudwatch.NewAlarmStatusWidget(&cloudwatch.AlarmStatusWidgetProps{Title: new("Alarms"), Alarms: &alarms, Width: new(24.0)})},
			{
				graph("Failures and actions needed", p.metric(telemetry.ResourcesFailed, "Sum", alarmPeriod), p.metric(telemetry.ActionsNeeded, "Sum", alarmPeriod)),
				graph("Drifted and unchecked", p.metric(telemetry.ResourcesDrifted, "Maximum", sweep), p.metric(telemetry.ResourcesUnknown, "Maximum", sweep)),
				graph("Sweeps", p.metric(telemetry.SweepsCompleted, "Sum", sweep)),
			},
			{
				graph("Messages",
					p.Requests.MetricApproximateNumberOfMessagesVisible(labelled("requests waiting")),
					p.deadRequests.MetricApproximateNumberOfMessagesVisible(labelled("dead requests"))),
				graph("Runs started", runs("ExecutionsStarted")...),
				graph("Runs that died", runs("ExecutionsFailed")...),
			},
		},
	})
}

func (p *ControlPlane) metric(name, statistic string, period time.Duration) cloudwatch.IMetric {
	return cloudwatch.NewMetric(&cloudwatch.MetricProps{
		Namespace:     new(telemetry.Namespace),
		MetricName:    &name,
		DimensionsMap: &map[string]*string{telemetry.Dimension: &p.props.Prefix},
		Statistic:     &statistic,
		Period:        seconds(period),
	})
}
