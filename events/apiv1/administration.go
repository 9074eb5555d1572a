package apiv1

import (
	"encoding/json"
	"fmt"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/provider"
)

// Identity is who a caller is to Muster.
type Identity struct {
	Caller string `json:"caller"`
	Level  Level  `json:"level"`
	Team   string `json:"team"`
}

// TeamRemoved says how many resources a team has left behind.
type TeamRemoved struct {
	Left int `json:"left"`
}

// SecretRequest stores an input secret, or with Key one field of it.
type SecretRequest struct {
	Name  string `json:"name"`
	Key   string `json:"key,omitempty"`
	Value string `json:"value"`
	// Replace discards all that the secret holds.
	Replace bool `json:"replace,omitempty"`
}

// ConnectRequest defines a connection. Empty credentials keep the stored ones, unless its address changes.
type ConnectRequest struct {
	Connection  connection.Connection  `json:"connection"`
	Credentials connection.Credentials `json:"credentials"`
	// Given holds the settings that the caller named, and so may have emptied on purpose.
	Given json.RawMessage `json:"given"`
	// Moved follows a server in use to its new address, if Muster finds its marks there.
	Moved bool `json:"moved,omitempty"`
}

// Connected describes a connection that has been stored.
type Connected struct {
	// Moved says what was found at a new address.
	Moved string `json:"moved,omitempty"`
	// Dropped names the settings that it no longer has.
	Dropped []string `json:"dropped,omitempty"`
	Checks  []Check  `json:"checks"`
}

// PauseRequest pauses or resumes the whole deployment.
type PauseRequest struct {
	Paused bool `json:"paused"`
}

// Paused answers a PauseRequest.
type Paused struct {
	// Delayed says why the requests that were kept are left to the janitor's next round.
	Delayed string `json:"delayed,omitempty"`
}

// Check is the result of one test of one part of a deployment.
type Check struct {
	Subject string `json:"subject"`
	provider.Check
}

// Checked is a check that passed with the message good, unless there is an error.
func Checked(subject, good string, err error) Check {
	if err != nil {
		return Check{subject, provider.Check{Message: err.Error()}}
	}
	return Check{subject, provider.Check{OK: true, Message: good}}
}

// Warned is a check that passed with a warning.
func Warned(subject, format string, args ...any) Check {
	return Check{subject, provider.Check{OK: true, Warning: true, Message: fmt.Sprintf(format, args...)}}
}

// Health is what the deployment can tell of itself.
type Health struct {
	Table       []Check `json:"table"`
	Connections []Check `json:"connections"`
}
