package kube

import (
	"context"
	"net/http"

	"github.com/muster/muster/shared/encode"
)

// MissingVerbs asks the cluster which of some verbs the client may not use on a resource in a namespace.
func (c *Client) MissingVerbs(ctx context.Context, namespace, group, resource string, verbs ...string) (missing []string, err error) {
	const apiVersion = "authorization.k8s.io/v1"
	for _, verb := range verbs {
		question := map[string]any{
			"apiVersion": apiVersion, "kind": "SelfSubjectAccessReview",
			"spec": map[string]any{"resourceAttributes": map[string]string{"namespace": namespace, "group": group, "resource": resource, "verb": verb}},
		}
		var answer struct {
			Status struct {
				Allowed bool `json:"allowed"`
			} `json:"status"`
		}
		request := c.call(http.MethodPost, apiVersion).Resource("selfsubjectaccessreviews").SetHeader("Content-Type", "application/json").Body([]byte(encode.JSON(question)))
		if err := send(ctx, request, &answer); err != nil {
			return nil, c.sorted("ask for the user's rights", err)
		}
		if !answer.Status.Allowed {
			missing = append(missing, verb)
		}
	}
	return missing, nil
}
