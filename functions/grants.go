package functions

import (
	"slices"

	"github.com/muster/muster/shared/catalog"
	"github.com/muster/muster/shared/secrets"
	"github.com/muster/muster/shared/store"
)

// ARNs of the deployment's own resources, for grants.
const (
	TableARN = "arn:${Partition}:dynamodb:${Region}:${Account}:table/${Prefix}"
	BusARN   = "arn:${Partition}:events:${Region}:${Account}:event-bus/${Prefix}"
)

// DeadEventsQueue holds what an encrypted bus could not encrypt or decrypt.
const DeadEventsQueue = "events-dead"

// FunctionARN is the ARN of one of the deployment's functions.
func FunctionARN(name string) string {
	return "arn:${Partition}:lambda:${Region}:${Account}:function:${Prefix}-" + name
}

// secretsARN matches the deployment's secrets whose names go on with under.
func secretsARN(under string) string {
	return "arn:${Partition}:secretsmanager:${Region}:${Account}:secret:${Prefix}/" + under + "*"
}

// Secrets allows Secrets Manager actions, such as GetSecretValue, on the
// secrets under PREFIX/under.
func Secrets(under string, actions ...string) Grant {
	grant := Grant{Resources: []string{secretsARN(under)}, Wide: "Secrets are made at run time, under this name prefix."}
	// A write is followed by a look at whether it shows.
	if (slices.Contains(actions, "CreateSecret") || slices.Contains(actions, "PutSecretValue")) && !slices.Contains(actions, "DescribeSecret") {
		actions = append(actions, "DescribeSecret")
	}
	for _, action := range actions {
		grant.Actions = append(grant.Actions, "secretsmanager:"+action)
	}
	return grant
}

// ListSecrets allows a plan or a sweep to learn the versions of documents' secrets.
func ListSecrets() Grant {
	return Grant{Actions: []string{"secretsmanager:ListSecrets"}, Resources: []string{"*"}, Wide: "ListSecrets takes no resource, and gives no value."}
}

// ReadInputs allows Subject.ReadSecret.
func ReadInputs() Grant { return documentSecrets("GetSecretValue") }

func documentSecrets(action string) Grant {
	grant := Secrets("inputs/", action)
	// Of CloudHSM's outputs, an admin's password is for no document.
	grant.Resources = append(grant.Resources, secretsARN("outputs/rancher/"), secretsARN("outputs/cloudhsm/*/"+secrets.CryptoUserPassword+"-"))
	return grant
}

// ReadCredentials allows Services.Credentials for one sort of connection.
func ReadCredentials(system string) Grant {
	return Secrets("connections/"+system+"/", "GetSecretValue")
}

// ConnectionRoleARN is what connections may name, unless the deployment lists their roles.
const ConnectionRoleARN = "arn:${Partition}:iam::*:role/${Prefix}*"

// AssumeRoles allows Services.AWSFor.
func AssumeRoles() Grant {
	return Grant{
		Actions:    []string{"sts:AssumeRole"},
		Resources:  []string{ConnectionRoleARN},
		Conditions: map[string]map[string][]string{"Null": {"sts:ExternalId": {"false"}}},
		Wide:       "Administrators add connections at run time; each role's trust policy and external id decide.",
	}
}

func onTable(actions []string, conditions map[string]map[string][]string) Grant {
	grant := Grant{Resources: []string{TableARN}, Conditions: conditions}
	for _, action := range actions {
		grant.Actions = append(grant.Actions, "dynamodb:"+action)
	}
	return grant
}

func inPartitions(operator string, patterns ...string) map[string]map[string][]string {
	return map[string]map[string][]string{"ForAllValues:" + operator: {"dynamodb:LeadingKeys": patterns}}
}

// ReadRecords allows DynamoDB read actions, such as Query, on all but CloudFormation's response URLs.
func ReadRecords(actions ...string) Grant {
	return onTable(actions, inPartitions("StringNotEquals", store.ExchangePartition))
}

// The audit log is left out of every grant of DeleteItem, and nothing is granted UpdateItem.

// PutRecords allows writing some systems' records, and what is written with them. It is one
// statement, as IAM may judge all of an action's keys in a transaction together.
func PutRecords(systems []string) Grant {
	return onTable([]string{"PutItem"}, inPartitions("StringLike", append(partitionsOf(systems), store.AuditPartitions, store.NoticePartition)...))
}

func partitionsOf(systems []string) []string {
	partitions := append(slices.Clone(store.ListPartitions), store.Format1Partition)
	for _, system := range systems {
		partitions = append(partitions, store.RecordPartitions(system)...)
	}
	return partitions
}

// WriteConfig allows setting connections, teams and the pause switch.
func WriteConfig() []Grant {
	return []Grant{
		onTable([]string{"PutItem"}, inPartitions("StringLike", store.ConfigPartition, store.AuditPartitions)),
		onTable([]string{"DeleteItem"}, inPartitions("StringEquals", store.ConfigPartition)),
	}
}

// UseEngine allows all that engine.Engine does for any system, answering stacks included.
func UseEngine(more ...Grant) []Grant {
	return slices.Concat([]Grant{
		onTable([]string{"BatchGetItem", "Query"}, nil),
		onTable([]string{"PutItem"}, inPartitions("StringNotEquals", store.ConfigPartition)),
		onTable([]string{"DeleteItem"}, inPartitions("StringNotLike", store.ConfigPartition, store.AuditPartitions)),
		SendEvents(), StartRuns(),
	}, more)
}

// UseEngineFor is UseEngine for a function that writes only some systems' records.
// The caller adds SendEvents.
func UseEngineFor(systems []string, more ...Grant) []Grant {
	return slices.Concat([]Grant{
		PutRecords(systems), onTable([]string{"DeleteItem"}, inPartitions("StringLike", partitionsOf(systems)...)),
		ReadRecords("BatchGetItem", "Query"), StartRuns(),
	}, more)
}

// SendNotices allows publishing to the topic of notices.
func SendNotices() Grant {
	return Grant{Actions: []string{"sns:Publish"}, Resources: []string{"arn:${Partition}:sns:${Region}:${Account}:${Prefix}-" + NoticeTopic}}
}

// SendEvents allows publishing outcomes.
func SendEvents() Grant {
	return Grant{Actions: []string{"events:PutEvents"}, Resources: []string{BusARN}}
}

// Invoke allows calling one of the deployment's functions.
func Invoke(function string) Grant {
	return Grant{Actions: []string{"lambda:InvokeFunction"}, Resources: []string{FunctionARN(function)}}
}

// InvokeInspects allows plans, imports and tests of connections.
func InvokeInspects() Grant {
	return Grant{Actions: []string{"lambda:InvokeFunction"}, Resources: forEachSystem(func(system string) string {
		return FunctionARN(InspectOf(system))
	})}
}

// StartRuns allows giving a free slot to the next in a connection's queue.
func StartRuns() Grant {
	return Grant{Actions: []string{"states:StartExecution"}, Resources: forEachSystem(func(system string) string {
		return "arn:${Partition}:states:${Region}:${Account}:stateMachine:${Prefix}-" + system
	})}
}

// InvokeSweeps allows starting each system's sweep.
func InvokeSweeps() Grant {
	return Grant{Actions: []string{"lambda:InvokeFunction"}, Resources: forEachSystem(func(system string) string {
		return FunctionARN(SweepOf(system))
	})}
}

// DescribeRuns allows asking whether a run is alive.
func DescribeRuns() Grant {
	return Grant{
		Actions: []string{"states:DescribeExecution"},
		Resources: forEachSystem(func(system string) string {
			return "arn:${Partition}:states:${Region}:${Account}:execution:${Prefix}-" + system + ":*"
		}),
		Wide: "Executions are named at run time.",
	}
}

// A wildcard after the prefix would also match a deployment named PREFIX-other.
func forEachSystem(arn func(system string) string) []string {
	var arns []string
	for _, system := range catalog.Workflows() {
		arns = append(arns, arn(system.Name))
	}
	return arns
}
