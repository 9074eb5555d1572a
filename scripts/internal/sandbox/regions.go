package sandbox

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/muster/muster/shared/store"
)

// LoseRegion loses the clusters, backups, key stores and secrets of Muster's own region,
// and its table but for the audit log and the default connections.
// With a survivor, what is left is a new deployment in that region. As the
// sandbox can deploy to one region only, the survivor then takes the lost one's name.
func (s *Sandbox) LoseRegion(ctx context.Context, survivor string) error {
	s.CloudHSM.KMS.DropRegion(Region)
	s.CloudHSM.ReplaceRegion(Region, survivor)
	s.Secrets.ReplaceWith(survivor)
	client := dynamodb.NewFromConfig(s.AWS())
	for _, item := range s.Table.Items(s.Prefix) {
		if strings.HasPrefix(item.Text("pk"), "audit#") || item.Text("pk") == store.ConfigPartition && strings.HasSuffix(item.Text("sk"), "/default") {
			continue
		}
		key := map[string]types.AttributeValue{"pk": &types.AttributeValueMemberS{Value: item.Text("pk")}, "sk": &types.AttributeValueMemberS{Value: item.Text("sk")}}
		if _, err := client.DeleteItem(ctx, &dynamodb.DeleteItemInput{TableName: &s.Prefix, Key: key}); err != nil {
			return err
		}
	}
	return nil
}
