package cloudformation

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/cenkalti/backoff/v5"

	"github.com/muster/muster/shared/connection"
)

const (
	putTimeout = 5 * time.Second
	// urlLife is how long CloudFormation's presigned URLs have been seen to last.
	urlLife = 2 * time.Hour
)

// settle delivers the exchange's one answer: this one, unless another was stored first.
func (d Door) settle(ctx context.Context, t *Exchange, answer Answer) error {
	if err := insist(ctx, func() error { return d.storeAnswer(ctx, t, answer) }); err != nil {
		// The stack needs its answer more than the table does.
		d.Log.Warn("the answer could not be stored", "requestId", t.Request.RequestID, "error", err)
		t.Answer = &answer
	}
	if t.delivered() {
		return nil
	}
	err := insist(ctx, func() error { return d.put(ctx, t.URL, t.Answer.encode()) })
	switch {
	case err == nil:
		d.Log.Info("stack answered", "requestId", t.Request.RequestID, "address", t.Address, "status", t.Answer.Status, "reason", t.Answer.Reason)
	case d.Now().Sub(t.At) < urlLife:
		return fmt.Errorf("answer %s of %s: %w", t.Request.LogicalResourceID, t.Request.StackID, err)
	default:
		d.Log.Error("gave up answering a stack", "requestId", t.Request.RequestID, "error", err)
	}
	t.URL = ""
	if err := d.Exchanges.PutExchange(ctx, t); err != nil {
		d.Log.Warn("the answer may be sent again", "requestId", t.Request.RequestID, "error", err)
	}
	return nil
}

func (d Door) storeAnswer(ctx context.Context, t *Exchange, answer Answer) error {
	stored, err := d.Exchanges.Exchange(ctx, t.Key)
	if err != nil {
		return err
	}
	if stored != nil {
		*t = *stored
	}
	if t.Answer != nil {
		return nil
	}
	t.Answer = &answer
	if err := d.Exchanges.PutExchange(ctx, t); err != nil {
		t.Answer = nil
		return err
	}
	return nil
}

// put sends no content type, as the URL is signed for none.
func (d Door) put(ctx context.Context, responseURL string, body []byte) error {
	ctx, cancel := context.WithTimeout(ctx, putTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPut, responseURL, bytes.NewReader(body))
	if err != nil {
		return withoutURL(err)
	}
	resp, err := d.HTTPClient(connection.Connection{}).Do(req)
	if err != nil {
		return withoutURL(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusMultipleChoices {
		// S3's error quotes the signed request, so the body is left unread.
		return fmt.Errorf("the response bucket gave status %d", resp.StatusCode)
	}
	return nil
}

func withoutURL(err error) error {
	if quoting, ok := errors.AsType[*url.Error](err); ok {
		return quoting.Err
	}
	return err
}

// checkDestination keeps whoever may invoke the door from having outputs sent
// to a host of their choice.
func (d Door) checkDestination(responseURL string) error {
	if u, err := url.Parse(responseURL); err == nil && u.User == nil && slices.Contains(d.destinations(), u.Scheme+"://"+strings.ToLower(u.Host)) {
		return nil
	}
	return fmt.Errorf("ResponseURL is not in CloudFormation's response bucket for %s, so the request was dropped", d.Deployment.Region)
}

func (d Door) destinations() []string {
	region, domain := d.Deployment.Region, "."+dnsSuffix(d.Deployment.Region)
	bucket := "https://cloudformation-custom-resource-response-" + strings.ReplaceAll(region, "-", "")
	origins := []string{bucket + ".s3" + domain, bucket + ".s3." + region + domain, bucket + ".s3-" + region + domain, bucket + ".s3.dualstack." + region + domain}
	if endpoint, err := url.Parse(aws.ToString(d.AWS.BaseEndpoint)); err == nil && endpoint.Host != "" {
		origins = append(origins, endpoint.Scheme+"://"+strings.ToLower(endpoint.Host))
	}
	return origins
}

// dnsSuffix asks the SDK, which knows every partition. DynamoDB has the plainest of endpoints.
func dnsSuffix(region string) string {
	endpoint, _ := dynamodb.NewDefaultEndpointResolverV2().ResolveEndpoint(context.Background(), dynamodb.EndpointParameters{Region: &region}) // it fails only without a region
	return strings.TrimPrefix(endpoint.URI.Host, "dynamodb."+region+".")
}

// persist tries for a moment: one failed call must not fail a stack.
func persist[T any](ctx context.Context, call func() (T, error)) (T, error) {
	wait := &backoff.ExponentialBackOff{InitialInterval: 40 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: time.Second}
	return backoff.Retry(ctx, call, backoff.WithBackOff(wait), backoff.WithMaxTries(4))
}

func insist(ctx context.Context, call func() error) error {
	_, err := persist(ctx, func() (struct{}, error) { return struct{}{}, call() })
	return err
}
