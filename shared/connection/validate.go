package connection

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"

	"github.com/muster/muster/shared/principal"
)

const mostRuns = 200

var (
	namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)
	rolePattern = regexp.MustCompile(`^arn:[a-z-]+:iam::(\d{12}):role/[\w+=,.@/-]+$`)
)

// Account is the account of an AWS connection's role, or "" for Muster's own.
func (c Connection) Account() string { return AccountOf(c.RoleARN) }

// Validate refuses settings that could not work, or that would be unsafe.
func (c Connection) Validate() error {
	switch {
	case !namePattern.MatchString(c.Name) || len(c.Name) > 63:
		return fmt.Errorf("connection name %q: use up to 63 letters, digits, dots, dashes and underscores", c.Name)
	case c.MaxRuns < 0 || c.MaxRuns > mostRuns:
		return fmt.Errorf("maxRuns: give a number from 1 to %d", mostRuns)
	case c.RetryLimit() < 0 || c.RetryLimit() > 50:
		return errors.New("retries: give a number from 0 to 50")
	}
	for _, pattern := range c.Hosts {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("hosts: %q: %w", pattern, err)
		}
	}
	for field, text := range map[string]string{"ca": c.CA, "awsRoots": c.AWSRoots, "manufacturerRoots": c.ManufacturerRoots} {
		if text != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(text)) {
			return fmt.Errorf("%s: holds no PEM certificate", field)
		}
	}
	if err := principal.Check(c.Approvers); err != nil {
		return fmt.Errorf("approvers: %w", err)
	}
	if err := c.validateGrants(); err != nil {
		return err
	}
	switch {
	case c.System == AWS:
		return c.validateRole()
	case c.System == ArgoCD && c.Hub != nil:
		if c.URL != "" {
			return errors.New("give url or hub, not both")
		}
		return nil
	case c.System == ArgoCD, c.System == Rancher:
		return c.validateURL()
	}
	return fmt.Errorf("unknown system %q: use %s, %s or %s", c.System, ArgoCD, Rancher, AWS)
}

func (c Connection) validateRole() error {
	switch {
	case c.URL != "":
		return errors.New("url: an AWS connection takes roleArn, externalId and region")
	case c.Key() == OwnAccount().Key() && (c.RoleARN != "" || c.Region != ""):
		return errors.New("the AWS connection default is Muster's own account and region; pick another name")
	case c.RoleARN != "" && c.Account() == "":
		return fmt.Errorf("roleArn: %q is not the ARN of an IAM role", c.RoleARN)
	case c.RoleARN != "" && c.ExternalID == "":
		return errors.New("externalId: required with roleArn")
	case c.RoleARN == "" && c.ExternalID != "":
		return errors.New("roleArn: required with externalId")
	}
	return nil
}

// The URL is never quoted, as a mistaken one may hold a password.
func (c Connection) validateURL() error {
	u, err := url.Parse(c.URL)
	switch {
	case err != nil || u.Host == "":
		return errors.New("url: give the server's address, such as https://server.example.com")
	case u.Scheme != "https":
		return errors.New("url: must start with https://, as tokens are sent to it")
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return errors.New("url: must hold no user, password, query or fragment")
	}
	return nil
}
