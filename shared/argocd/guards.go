package argocd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// checkAllowed refuses a document that its connection or its spec.access rules out.
func checkAllowed(s *subject, seen observation) error {
	at, server := valueOf(seen.at), trimServer(s.Spec.Server)
	located := s.Spec.Access != nil && at.Stamp == accessStamp(s)
	if located && server != "" && !sameAddress(server, at.Server) && server != at.ARN {
		if err := checkElsewhere(s, seen, server); err != nil {
			return err
		}
	}
	switch {
	case s.ID == "" && s.Import != "" && !sameServer(s.Import, seen.target):
		return fmt.Errorf("import is %s, but the document's server is %s; import takes the server URL of the very cluster", s.Import, seen.target)
	case managed(s) && seen.target != "" && !isARN(seen.target) && (located || s.Spec.Access == nil):
		return fmt.Errorf("connection %s is AWS's managed Argo CD, which takes only EKS clusters; give spec.access.eks, or the cluster's ARN as spec.server", s.Connection.Key())
	case isARN(seen.target) && s.Connection.Hub != nil && !managed(s):
		return fmt.Errorf("spec.server is an ARN, which only AWS's managed Argo CD takes; give the cluster's URL, or set hub.managed in connection %s", s.Connection.Key())
	}
	if exec := s.Spec.Config.ExecProvider; exec != nil {
		allowed := s.Connection.ExecCommands
		if len(allowed) == 0 {
			allowed = []string{"argocd-k8s-auth"}
		}
		if !slices.Contains(allowed, exec.Command) {
			return fmt.Errorf("spec.config.execProviderConfig.command %q would run inside Argo CD, and connection %s allows only %s; an administrator can add it to execCommands",
				exec.Command, s.Connection.Key(), strings.Join(allowed, ", "))
		}
	}
	// What access leads to is checked where it is found.
	addresses := []string{s.Spec.Config.ProxyURL}
	if s.Spec.Access == nil {
		addresses = append(addresses, seen.target)
	}
	for _, address := range addresses {
		if err := s.Connection.AllowsHost(hostOf(address)); address != "" && err != nil {
			return err
		}
	}
	return nil
}

func checkCreate(s *subject, seen observation, name string) error {
	if s.ID == "" && s.Import != "" {
		return fmt.Errorf("there is no cluster %s in Argo CD to import, or several spellings of it; `muster import argocd.Cluster` lists them by server URL", s.Import)
	}
	for _, e := range seen.anySpelling(seen.target) {
		if !seen.owns(e) && !e.builtIn() {
			return fmt.Errorf("%s is already registered in Argo CD as %s; Muster leaves alone what it did not make for this address, so to adopt it, add `import: %s`",
				seen.target, e.described(), e.Server)
		}
	}
	if err := checkName(seen, name); err != nil {
		return err
	}
	if imported(s) && !needsNoCredentials(seen.target) {
		if err := checkWhole(s, "registering it again", entryConfig{}); err != nil {
			return err
		}
	}
	for _, e := range seen.leaving {
		if len(seen.exact(e.Server)) > 1 {
			return errDuplicates(e)
		}
	}
	return nil
}

func checkUpdate(s *subject, seen observation, found delta) error {
	switch e := seen.current; {
	case len(found.changes) == 0 && !found.hiddenDiffers():
	case len(seen.exact(e.Server)) > 1:
		return errDuplicates(e)
	case imported(s) && (found.hiddenDiffers() || touches(found.changes, "config")):
		return checkWhole(s, "changing it", e.Config)
	}
	return nil
}

// checkWhole refuses to send a part of an imported cluster's config. A CA that is
// needed and left out fails Argo CD's probe, which stores nothing; one for EKS
// always is, so that is said at once.
func checkWhole(s *subject, doing string, stored entryConfig) error {
	const rule = "the cluster was imported, and Argo CD hides its config and replaces it whole, so %s needs all of spec.config: %s"
	config := s.Spec.Config
	switch {
	case !s.Spec.authenticates():
		return fmt.Errorf(rule, doing, "give the credentials and the CA, or spec.access")
	case config.AWSAuth != nil && s.Spec.Access == nil && config.TLS.CAData == "" && len(stored.TLS.CAData) == 0 && !valueOf(cmp.Or(config.TLS.Insecure, &stored.TLS.Insecure)):
		return fmt.Errorf(rule, doing, "give tlsClientConfig.caData too, or spec.access.eks")
	}
	return nil
}

func checkName(seen observation, name string) error {
	for _, e := range seen.byName[name] {
		if name != "" && !seen.owns(e) && e.Server != seen.target {
			return fmt.Errorf("the name %q is taken in Argo CD by %s, and Applications cannot use a name that two clusters have; pick another spec.name", name, e.described())
		}
	}
	return nil
}

func (seen observation) owns(e *entry) bool {
	return e == seen.current || slices.Contains(seen.leaving, e)
}

func errDuplicates(e *entry) error {
	return fmt.Errorf("%s has several entries in Argo CD, whose API picks one at random; delete the surplus cluster Secrets with kubectl", e.Server)
}
