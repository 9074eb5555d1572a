package doors

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sns/types"

	"github.com/muster/muster/functions"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/notice"
)

type topic struct {
	api *sns.Client
	arn string
}

func newTopic(rt *functions.Runtime) topic {
	d := rt.Deployment
	return topic{sns.NewFromConfig(rt.AWS), fmt.Sprintf("arn:%s:sns:%s:%s:%s-%s", d.Partition, d.Region, d.Account, d.Prefix, functions.NoticeTopic)}
}

func (t topic) publish(ctx context.Context, n notice.Notice) error {
	attributes := map[string]types.MessageAttributeValue{}
	for name, values := range n.Attributes {
		// A filter policy matches a list by any of its items.
		if attributes[name] = (types.MessageAttributeValue{DataType: aws.String("String"), StringValue: &values[0]}); len(values) > 1 {
			attributes[name] = types.MessageAttributeValue{DataType: aws.String("String.Array"), StringValue: aws.String(string(encode.JSON(values)))}
		}
	}
	if _, err := t.api.Publish(ctx, &sns.PublishInput{TopicArn: &t.arn, Subject: &n.Subject, Message: &n.Message, MessageAttributes: attributes}); err != nil {
		return fmt.Errorf("send a notice: %w", err)
	}
	return nil
}
