package iam

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/muster/muster/scripts/internal/sandbox/awsapi"
)

// SecretKey goes with every access key.
const SecretKey = "sandbox"

// Administrator is whoever signs with a key that the sandbox did not issue.
const Administrator = "arn:aws:iam::" + awsapi.Account + ":user/sandbox"

// Role is an IAM role, or the administrator.
type Role struct {
	ARN string
	// Trusts lists the principals that may assume the role: ARNs, in which *
	// matches any text, or an account's root.
	Trusts     []string
	ExternalID string
	// Policy is what the role may do. Nil allows everything.
	Policy []Statement
}

// Account is the account that the role belongs to.
func (r Role) Account() string { return strings.Split(r.ARN, ":")[4] }

// Directory knows the roles and their keys, and serves STS. Its zero value is ready.
type Directory struct {
	mu    sync.RWMutex
	roles map[string]Role
	keys  map[string]string
	// sessions gives the session name of each key that AssumeRole issued.
	sessions sync.Map
	offered  map[string][]Statement
}

// AddRole declares or replaces a role. In an account with no declared role,
// any role can be assumed, since the sandbox has no IAM API to make one with.
func (d *Directory) AddRole(role Role) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.roles == nil {
		d.roles = map[string]Role{}
	}
	d.roles[role.ARN] = role
}

// Offer gives a policy to every undeclared role whose name ends in suffix.
func (d *Directory) Offer(suffix string, policy []Statement) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.offered == nil {
		d.offered = map[string][]Statement{}
	}
	d.offered[suffix] = policy
}

// Issue makes dummy credentials for a role.
func (d *Directory) Issue(roleARN string) aws.Credentials {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.keys == nil {
		d.keys = map[string]string{}
	}
	id := "SANDBOX" + rand.Text()[:13]
	d.keys[id] = roleARN
	return aws.Credentials{AccessKeyID: id, SecretAccessKey: SecretKey}
}

// RoleOf tells whom an access key belongs to.
func (d *Directory) RoleOf(accessKeyID string) Role {
	d.mu.RLock()
	arn := cmp.Or(d.keys[accessKeyID], Administrator)
	d.mu.RUnlock()
	return d.Role(arn)
}

// Role finds a role. One that was never declared may do anything, unless its name asks for an offered policy.
func (d *Directory) Role(arn string) Role {
	d.mu.RLock()
	defer d.mu.RUnlock()
	role, declared := d.roles[arn]
	if i := strings.LastIndexByte(arn, '-'); !declared && i >= 0 {
		role.Policy = d.offered[arn[i:]]
	}
	role.ARN = arn
	return role
}

// Form reads the parameters of an STS request.
func Form(r *http.Request) url.Values {
	form, _ := url.ParseQuery(string(awsapi.Body(r)) + "&" + r.URL.RawQuery)
	return form
}

// Operation names an STS request.
func (d *Directory) Operation(r *http.Request) string { return Form(r).Get("Action") }

func (d *Directory) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	scope, _ := awsapi.ScopeOf(r)
	caller, form := d.RoleOf(scope.AccessKeyID), Form(r)
	switch action := form.Get("Action"); action {
	case "GetCallerIdentity":
		type identity struct {
			Account, Arn string
			UserID       string `xml:"UserId"`
		}
		named, _ := d.sessions.Load(scope.AccessKeyID)
		session, _ := named.(string)
		awsapi.WriteXML(w, http.StatusOK, action+"Response", struct{ GetCallerIdentityResult identity }{
			identity{caller.Account(), sessionARN(caller.ARN, cmp.Or(session, "session")), scope.AccessKeyID},
		})
	case "AssumeRole":
		d.assumeRole(w, caller, form)
	default:
		awsapi.WriteQueryError(w, awsapi.Refuse("InvalidAction", "the sandbox does not serve %s", action))
	}
}

var (
	roleARN     = regexp.MustCompile(`^arn:aws[a-z-]*:iam::\d{12}:role/.+$`)
	sessionName = regexp.MustCompile(`^[\w+=,.@-]{2,64}$`)
)

func (d *Directory) assumeRole(w http.ResponseWriter, caller Role, form url.Values) {
	arn, session := form.Get("RoleArn"), form.Get("RoleSessionName")
	if !roleARN.MatchString(arn) || !sessionName.MatchString(session) {
		awsapi.WriteQueryError(w, awsapi.Refuse("ValidationError", "role %q or session name %q is invalid", arn, session))
		return
	}
	if !d.trusts(arn, caller, form.Get("ExternalId")) {
		refusal := Denied(caller.ARN, Access{Action: "sts:AssumeRole", Resource: arn})
		refusal.Code = "AccessDenied"
		awsapi.WriteQueryError(w, refusal)
		return
	}
	type result struct {
		AccessKeyID     string    `xml:"Credentials>AccessKeyId"`
		SecretAccessKey string    `xml:"Credentials>SecretAccessKey"`
		SessionToken    string    `xml:"Credentials>SessionToken"`
		Expiration      time.Time `xml:"Credentials>Expiration"`
		ARN             string    `xml:"AssumedRoleUser>Arn"`
		ID              string    `xml:"AssumedRoleUser>AssumedRoleId"`
	}
	keys := d.Issue(arn)
	d.sessions.Store(keys.AccessKeyID, session)
	awsapi.WriteXML(w, http.StatusOK, "AssumeRoleResponse", struct{ AssumeRoleResult result }{result{
		keys.AccessKeyID, keys.SecretAccessKey, "sandbox", time.Now().UTC().Add(time.Hour).Truncate(time.Second),
		sessionARN(arn, session), keys.AccessKeyID + ":" + session,
	}})
}

func (d *Directory) trusts(arn string, caller Role, externalID string) bool {
	d.mu.RLock()
	defer d.mu.RUnlock()
	role, declared := d.roles[arn]
	if !declared {
		for _, other := range d.roles {
			if other.Account() == (Role{ARN: arn}).Account() && other.Trusts != nil {
				return false
			}
		}
		return true
	}
	return (role.ExternalID == "" || role.ExternalID == externalID) && slices.ContainsFunc(role.Trusts, func(p string) bool {
		return Like(p, caller.ARN) || p == "arn:aws:iam::"+caller.Account()+":root"
	})
}

func sessionARN(arn, session string) string {
	if !roleARN.MatchString(arn) {
		return arn
	}
	name := arn[strings.LastIndexByte(arn, '/')+1:]
	return fmt.Sprintf("arn:aws:sts::%s:assumed-role/%s/%s", Role{ARN: arn}.Account(), name, session)
}

// Denied is AWS's refusal of an access.
func Denied(callerARN string, a Access) *awsapi.Error {
	return &awsapi.Error{
		Status: http.StatusForbidden, Code: "AccessDeniedException",
		Message: fmt.Sprintf("User: %s is not authorized to perform: %s on resource: %s", callerARN, a.Action, a.Resource),
	}
}
