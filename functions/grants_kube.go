package functions

import "slices"

// LocateCluster allows kube.Reach's Locate for an EKS cluster, which reads no secret.
func LocateCluster() []Grant { return []Grant{AssumeRoles(), onClusters("eks:DescribeCluster")} }

// ReadAccessEntries allows kube.Reach's StandingOf, beside LocateCluster.
func ReadAccessEntries() Grant {
	return onAccessEntries("eks:DescribeAccessEntry", "eks:ListAssociatedAccessPolicies")
}

// ReachCluster allows kube.Reach's Locate, Open and Grant.
func ReachCluster() []Grant { return append(enterCluster(), enableAccessEntries()) }

// LeaveCluster allows kube.Reach's Locate, Revoke and Release, and Open without
// a change to the cluster's authentication mode.
func LeaveCluster() []Grant { return append(enterCluster(), RemoveAccessEntries()...) }

func enterCluster() []Grant {
	return slices.Concat(LocateCluster(), makeAccessEntries(), []Grant{ReadInputs()})
}

func makeAccessEntries() []Grant {
	// IAM checks the tags of a new access entry against its cluster.
	entryTags := onClusters("eks:TagResource")
	entryTags.Conditions = map[string]map[string][]string{"ForAllValues:StringLike": {"aws:TagKeys": {"muster.dev/*"}}}
	return []Grant{
		onClusters("eks:CreateAccessEntry"),
		onAccessEntries("eks:DescribeAccessEntry", "eks:ListAssociatedAccessPolicies", "eks:AssociateAccessPolicy", "eks:TagResource"),
		entryTags,
	}
}

func enableAccessEntries() Grant {
	// The same action could otherwise open a private endpoint.
	enable := onClusters("eks:UpdateClusterConfig")
	enable.Conditions = map[string]map[string][]string{"StringEquals": {"eks:authenticationMode": {"API_AND_CONFIG_MAP"}}}
	return enable
}

// RemoveAccessEntries allows finding and removing the entries that Muster made.
func RemoveAccessEntries() []Grant {
	return []Grant{onClusters("eks:DescribeCluster", "eks:ListAccessEntries"), onAccessEntries("eks:DescribeAccessEntry", "eks:UntagResource", "eks:DeleteAccessEntry")}
}

// ListClusters allows finding and describing EKS clusters.
func ListClusters() []Grant {
	return []Grant{
		{Actions: []string{"eks:ListClusters"}, Resources: []string{"*"}, Wide: "ListClusters takes no resource."},
		onClusters("eks:DescribeCluster"),
	}
}

// MemberEKS is what a member account's role must allow for enrollments and for spec.access.
func MemberEKS() []Grant {
	return slices.Concat(ListClusters(), makeAccessEntries(), []Grant{enableAccessEntries()}, RemoveAccessEntries())
}

func onClusters(actions ...string) Grant { return inEKS("cluster", actions) }

func onAccessEntries(actions ...string) Grant { return inEKS("access-entry", actions) }

func inEKS(resourceType string, actions []string) Grant {
	return Grant{
		Actions:   actions,
		Resources: []string{"arn:${Partition}:eks:*:${Account}:" + resourceType + "/*"},
		Wide:      "Documents name EKS clusters at run time, and a connection may name any region.",
	}
}
