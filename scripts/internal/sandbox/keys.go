package sandbox

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"path"
	"sync"

	"github.com/muster/muster/scripts/internal/sandbox/awsapi"
	"github.com/muster/muster/scripts/internal/sandbox/template"
	"github.com/muster/muster/scripts/internal/sim/awsrpc"
)

// An RSA key can take seconds to make. So a stack's key gets its id at once,
// and stands for a key in kumo that is made on first use and shared by the process.
var kumoKeys sync.Map

func kumoKeyID(key template.Key) (string, error) {
	id, _ := kumoKeys.LoadOrStore(key, sync.OnceValues(func() (string, error) {
		var out struct{ KeyMetadata struct{ KeyID string } }
		err := awsapi.KMS.Call(context.Background(), "CreateKey", key, &out)
		return out.KeyMetadata.KeyID, err
	}))
	return id.(func() (string, error))()
}

// stackKey finds one of the stack's keys by its id, its alias or the ARN of either.
func (s *Sandbox) stackKey(name string) (id string, key template.Key, found bool) {
	stack := s.Stack()
	for _, alias := range stack.Aliases {
		if alias.AliasName == nameIn(name) {
			name = alias.TargetKeyID
		}
	}
	key, found = stack.Keys[path.Base(name)]
	return path.Base(name), key, found
}

func askKumo(r *http.Request, operation string, in any) (out json.RawMessage, err error) {
	err = awsapi.KMS.Call(r.Context(), operation, in, &out)
	if refusal, ok := errors.AsType[*awsapi.Error](err); ok {
		err = awsrpc.Errorf(refusal.Code, "%s", refusal.Message)
	}
	return out, err
}

func (s *Sandbox) serveKeys(w http.ResponseWriter, r *http.Request) {
	if s.CloudHSM.KMS.Serves(r) {
		s.CloudHSM.KMS.Serve(w, r, askKumo)
		return
	}
	var in struct{ KeyID string }
	_ = json.Unmarshal(awsapi.Body(r), &in)
	id, key, found := s.stackKey(in.KeyID)
	if !found {
		awsapi.KMS.ServeHTTP(w, r)
		return
	}
	inKumo, err := kumoKeyID(key)
	if err != nil {
		awsapi.WriteError(w, err)
		return
	}
	reply := awsapi.KMS.Send(r.Context(), awsapi.Target(r), bytes.ReplaceAll(awsapi.Body(r), []byte(in.KeyID), []byte(inKumo)))
	awsapi.WriteJSON(w, reply.Code, json.RawMessage(bytes.ReplaceAll(reply.Body.Bytes(), []byte(inKumo), []byte(id))))
}
