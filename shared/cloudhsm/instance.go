package cloudhsm

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/ssm/types"

	"github.com/muster/muster/shared/failure"
)

// instanceFault repeats what Muster's own role demands, for a clear message and
// for a member account's role that demands less. A fault that is not final may
// pass by itself, and err says that nothing could be told.
func (k system) instanceFault(ctx context.Context, api *ssm.Client, id string) (fault, err error) {
	ping, err := pingOf(ctx, api, id, "tag:"+ActivationTag, k.Deployment.Prefix)
	if err != nil || ping == types.PingStatusOnline {
		return nil, err
	}
	if ping == "" {
		if ping, err = pingOf(ctx, api, id, "InstanceIds", id); err != nil {
			return nil, err
		}
		if ping != "" {
			return failure.Finalf("instance %s is not tagged for activation; an administrator tags it %s=%s, and then muster retry goes on", id, ActivationTag, k.Deployment.Prefix), nil
		}
	}
	return failure.Busy(fmt.Errorf("instance %s is not online in Systems Manager; check its id, and that it is running with the SSM agent and a role for it", id), pollEvery), nil
}

// pingOf is empty when the filter does not find the instance. AWS does not let
// a filter by tag be combined with one by id.
func pingOf(ctx context.Context, api *ssm.Client, id, filter, value string) (types.PingStatus, error) {
	in := &ssm.DescribeInstanceInformationInput{Filters: []types.InstanceInformationStringFilter{{Key: &filter, Values: []string{value}}}}
	for pages := ssm.NewDescribeInstanceInformationPaginator(api, in); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if failure.AWSCode(err) == "InvalidInstanceId" {
			break
		}
		if err != nil {
			return "", sortError("look for instance "+id, err)
		}
		for _, instance := range page.InstanceInformationList {
			if aws.ToString(instance.InstanceId) == id {
				return instance.PingStatus, nil
			}
		}
	}
	return "", nil
}
