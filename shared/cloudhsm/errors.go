package cloudhsm

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/aws/smithy-go"

	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/failure"
)

// AWS documents no error code for these, so its words are all there is to go by.
var (
	quotaWords = regexp.MustCompile(`(?i)(limit|quota|maximum number)`)
	rateWords  = regexp.MustCompile(`(?i)\b(rate|request) ?(limit|exceeded)|throttl`)
	zoneWords  = regexp.MustCompile(`(?i)zone|\bAZ\b|capacity|\b[a-z]{2}(-[a-z]+)+-\d[a-z]\b`)
)

// refusal is an answer from AWS, without the request id that makes each one differ.
type refusal struct {
	doing string
	smithy.APIError
}

func (r refusal) Error() string {
	return fmt.Sprintf("%s: %s: %s", r.doing, r.ErrorCode(), r.ErrorMessage())
}

func (r refusal) Unwrap() error { return r.APIError }

// isCatchAll reports whether err is one of the two that CloudHSM raises for
// bad input, a wrong state and a quota alike.
func isCatchAll(err error) bool {
	code := failure.AWSCode(err)
	return code == "CloudHsmInvalidRequestException" || code == "CloudHsmServiceException"
}

func blamesQuota(err error) bool {
	said := messageOf(err)
	return (isCatchAll(err) || failure.AWSCode(err) == "CloudHsmResourceLimitExceededException") &&
		quotaWords.MatchString(said) && !rateWords.MatchString(said) && !strings.Contains(strings.ToLower(said), "tag")
}

func blamesZone(err error) bool {
	return isCatchAll(err) && zoneWords.MatchString(messageOf(err)) && !blamesQuota(err)
}

func messageOf(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorMessage()
	}
	return ""
}

// sortError decides what to do about an error from any of the AWS services that
// this package calls. What it does not know may have taken effect.
func sortError(doing string, err error) error {
	if err == nil {
		return nil
	}
	api, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		return fmt.Errorf("%s: %w", doing, err)
	}
	r := refusal{doing, api}
	if blamesQuota(err) {
		return failure.Finalf("%w Ask for a higher quota in Service Quotas, or ask for less; then run muster retry", r)
	}
	switch api.ErrorCode() {
	case "AccessDenied":
		return failure.Finalf("%w; check the role's trust policy, the connection's external id, and that the deployment's connectionRoleArns takes the role", r)
	case "CloudHsmAccessDeniedException", "AccessDeniedException", "CloudHsmTagException":
		return failure.Finalf("%w; check that the connection's role, or the resource's policy, allows it, then run muster retry", r)
	case "ValidationException", "CloudHsmResourceLimitExceededException", "ResourceNotFoundException", "NotFoundException",
		"InvalidStateException", "InvalidArgsException", "MalformedCSRException", "RequestFailedException", "LimitExceededException",
		"DisabledException", "KMSInvalidStateException", "UnsupportedPlatformType", "CloudHsmClusterInUseException",
		"CloudHsmClusterInvalidConfigurationException", "CloudHsmClusterNotActiveException", "CloudHsmClusterNotFoundException",
		"CloudHsmClusterNotRelatedException", "CustomKeyStoreNameInUseException", "IncorrectTrustAnchorException":
		return failure.Final(r)
	case "CloudHsmInvalidRequestException", "CloudHsmServiceException", "CloudHsmResourceNotFoundException",
		"ThrottlingException", "InvalidInstanceId", "CustomKeyStoreInvalidStateException", "CustomKeyStoreNotFoundException":
		return failure.NoEffect(r)
	}
	return r
}

// sortWrite is sortError for a write to CloudHSM. A refusal may only mean that
// the cluster has moved on, so it is final when it comes again after a fresh read.
func sortWrite(s *subject, doing string, err error) error {
	var operation string
	if call, ok := errors.AsType[*smithy.OperationError](err); ok {
		operation = call.OperationName
	}
	err = sortError(doing, err)
	last := s.Memory.Refusal
	s.Memory.Refusal = ""
	code := failure.AWSCode(err)
	// One code covers every wrong state, so only AWS's own text tells two refusals apart.
	key := operation + ":" + code + ":" + encode.Digest(messageOf(err))
	switch {
	case failure.IsFinal(err), rateWords.MatchString(messageOf(err)), code != "CloudHsmInvalidRequestException" && code != "CloudHsmResourceNotFoundException":
	case key == last:
		return failure.Final(err)
	default:
		s.Memory.Refusal = key
	}
	return err
}

// beforeWrite marks an error that came before a step's write, which is then not in doubt.
func beforeWrite(err error) error {
	if failure.InDoubt(err) {
		return failure.NoEffect(err)
	}
	return err
}

func ignoreGone(err error) error {
	if failure.AWSCode(err) == "CloudHsmResourceNotFoundException" {
		return nil
	}
	return err
}
