package rancher

import (
	"context"
	"maps"
	"slices"

	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/kube"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
)

// The secret outputs.
const (
	outputToken               = "token"
	outputSecretKey           = "secretKey"
	outputKubeconfig          = "kubeConfig"
	outputManifest            = "manifestUrl"
	outputNodeCommand         = "nodeCommand"
	outputInsecureNodeCommand = "insecureNodeCommand"
	outputClientSecret        = "clientSecret"
	outputPassword            = "adminPassword"
)

// outputName holds a part of the mark, so that a new resource never overwrites
// what a retained one of the same name left.
func (e engine) outputName(s *subject, output string) string {
	return e.services.Secrets.OutputName("rancher", e.name, s.Mark.Address.Name(), encode.Digest(s.Mark.Nonce)[:8], output)
}

// expectOutputs notes secrets before the step that stores them, so that a crash
// in it cannot leave one that a delete does not know of.
func expectOutputs(s *subject, outputs ...string) {
	for _, output := range outputs {
		put(&s.Memory.SecretOutputs, output, s.Memory.SecretOutputs[output])
	}
}

func (e engine) storeOutput(ctx context.Context, s *subject, output, text string) error {
	arn, err := e.services.Secrets.Put(ctx, e.outputName(s, output), text)
	if err == nil {
		put(&s.Memory.SecretOutputs, output, arn)
	}
	return err
}

// addOutputs gives each stored secret's ARN as the output of its name.
func addOutputs(s *subject, outputs map[string]any, names ...string) {
	for _, name := range names {
		if arn := s.Memory.SecretOutputs[name]; arn != "" {
			outputs[name] = arn
		}
	}
}

// nextInCleanUp removes what a deleted resource has outside its object. It gives
// last once there is nothing.
func nextInCleanUp(s *subject, marked markedTokens, last provider.Decision) provider.Decision {
	if ids := marked.all(); len(ids) > 0 {
		return provider.Act(StepRevokeTokens, "revoking its token").With(ids)
	}
	outputs := slices.DeleteFunc(slices.Sorted(maps.Keys(s.Memory.SecretOutputs)), func(output string) bool {
		return output == outputKubeconfig && s.OnDelete == resource.Retain
	})
	if len(outputs) > 0 || s.Memory.Access != nil {
		return provider.Act(StepCleanUp, "removing its secrets and access").With(outputs)
	}
	return last
}

func (e engine) cleanUp(ctx context.Context, s *subject, outputs []string) error {
	for _, output := range outputs {
		if err := e.services.Secrets.Delete(ctx, e.outputName(s, output)); err != nil {
			return err
		}
		delete(s.Memory.SecretOutputs, output)
	}
	if !s.Deleting || s.Memory.Access == nil {
		return nil
	}
	err := kube.NewReach(e.services).Release(ctx, kube.Target{Access: *s.Memory.Access, Address: s.Mark.Address, Connection: s.Connection})
	if err == nil {
		s.Memory.Access = nil
	}
	return err
}
