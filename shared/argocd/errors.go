package argocd

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/rest"
	"github.com/muster/muster/shared/shell"
)

var (
	errNotLoggedIn   = errors.New("the connection's credentials were refused by Argo CD")
	errDenied        = errors.New("permission denied")
	errTargetRefuses = errors.New("the target cluster refused the credentials that Argo CD was given for it")
)

func (c *client) notArgoCD(r request, answer string) error {
	return failure.Finalf("%s: %s answered with %s; check that the URL of connection %s is that of Argo CD's API", r.doing, c.via.URL, answer, c.via.Key())
}

// refused sorts an answer that is not a success. Versions differ in prefixes and
// capitals, so messages are matched by short fragments in any case.
func (c *client) refused(r request, refusal *rest.Refusal) error {
	var body struct{ Message string }
	refusal.Decode(&body)
	status, says := refusal.Status, strings.Join(strings.Fields(c.server.Quote(body.Message)), " ")
	statusText := fmt.Sprint(status, " ", http.StatusText(status))
	answered := errors.New(strings.TrimSuffix(fmt.Sprintf("%s: Argo CD answered %s: %s", r.doing, statusText, says), ": "))
	has := func(fragments ...string) bool {
		return slices.ContainsFunc(fragments, func(f string) bool { return strings.Contains(strings.ToLower(body.Message), f) })
	}
	if r.object != nil {
		if err := c.refusedObject(r, status, says, has); err != nil {
			return err
		}
	}
	switch {
	// The target's status is passed on as Argo CD's own, so this comes before any look at it.
	case has("get server version", "getting server version"):
		return probeFailure(r.doing, status, says, has)
	case has("rest config"):
		return failure.Finalf("%s: Argo CD cannot use spec.config: %s", r.doing, says)
	case status == http.StatusUnauthorized:
		return failure.Finalf("%s: %w (%s); store valid ones with: muster connect argocd %s --token-file FILE", r.doing, errNotLoggedIn, says, shell.Quote(c.via.Name))
	case status == http.StatusForbidden && r.needs != "" && r.object == nil && says != "":
		return failure.Finalf("%s: %w: the account of connection %s may not %s this cluster, or not in this project; add to Argo CD's policy.csv: %s",
			r.doing, errDenied, c.via.Key(), r.needs, right{"clusters", r.needs, "*"})
	case status == http.StatusForbidden && has("permission denied"):
		return failure.Finalf("%s: %w", r.doing, errDenied)
	case has("existing cluster spec is different"):
		// The next look shows whose it is, unless the account may not see it.
		return failure.NoEffect(fmt.Errorf("%s: Argo CD already has this server, in an entry that the account of connection %s does not see; "+
			"allow it with %q, then adopt the entry with import", r.doing, c.via.Key(), right{"clusters", "get", "*"}))
	case status == http.StatusConflict:
		return failure.NoEffect(answered)
	case status == http.StatusGatewayTimeout && r.object == nil && (r.needs == "create" || r.needs == "update"):
		return fmt.Errorf("%s: a proxy before Argo CD gave up waiting; with awsAuthConfig, this can be STS refusing roleArn, which Argo CD retries for 60 seconds", r.doing)
	case refusal.Transient():
		return refusal.Sort(answered)
	case status < http.StatusBadRequest:
		return c.notArgoCD(r, "a redirect, which Muster never follows")
	case says == "", status == http.StatusNotFound && r.needs == "":
		return c.notArgoCD(r, statusText)
	}
	return failure.Finalf("%s: Argo CD refused: %s", r.doing, says)
}

// probeFailure sorts a failure of Argo CD's own call to the cluster, which comes
// before every create and update. Nothing was stored.
func probeFailure(doing string, status int, says string, has func(...string) bool) error {
	switch {
	case has("argocd-k8s-auth failed with exit code"):
		return failure.Finalf("%s: Argo CD could not get credentials from its cloud; with awsAuthConfig, this is STS refusing, which Argo CD retries for 60 seconds "+
			"and then reports as a timeout. Check that argocd-server has an IAM role that may call sts:AssumeRole (and sts:TagSession, with Pod Identity) on roleArn, "+
			"and that roleArn trusts that role. Argo CD says: %s", doing, says)
	case has("getting credentials"):
		return failure.Finalf("%s: execProviderConfig.command failed inside Argo CD; check that it is installed there, and its arguments. Argo CD says: %s", doing, says)
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return failure.Finalf("%s: %w; check those in spec.config or, with awsAuthConfig, the role's access entry. Argo CD says: %s", doing, errTargetRefuses, says)
	case has("x509:"):
		return failure.Finalf("%s: Argo CD does not trust the target cluster's certificate; give its CA in spec.config.tlsClientConfig.caData, "+
			"or the name in it as serverName. Argo CD says: %s", doing, says)
	case status < http.StatusInternalServerError && status != http.StatusTooManyRequests:
		return failure.Finalf("%s: what answers at spec.server is not a Kubernetes API server. Argo CD says: %s", doing, says)
	}
	return failure.ClusterDown(failure.NoEffect(fmt.Errorf("%s: Argo CD cannot reach the target cluster, and stores no change until it can; check spec.server and the route from Argo CD. Argo CD says: %s", doing, says)))
}
