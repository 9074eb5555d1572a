package sandbox

import (
	"cmp"
	"context"
	"crypto/rand"

	"github.com/muster/muster/scripts/internal/sim/argocd"
	"github.com/muster/muster/shared/connection"
)

// ArgoCDOptions adjusts the Argo CD stand-in.
type ArgoCDOptions = argocd.Options

// ArgoCD is the Argo CD stand-in.
type ArgoCD struct {
	*argocd.Server
	URL, Token string
}

func (s *Sandbox) startArgoCD(ctx context.Context) error {
	options := s.options.ArgoCD
	options.Token, options.Now = cmp.Or(options.Token, rand.Text()), s.Now
	standIn := argocd.New(options)
	server, err := s.Listen(ctx, "argocd", standIn.Operation)
	if err != nil {
		return err
	}
	server.Serve(standIn)
	s.ArgoCD = ArgoCD{Server: standIn, URL: server.URL, Token: options.Token}
	s.env["ARGOCD_URL"], s.env["ARGOCD_TOKEN"] = server.URL, options.Token
	return s.Connect(ctx,
		connection.Connection{System: connection.ArgoCD, Name: "default", Settings: connection.Settings{URL: server.URL, CA: CA(), Admin: true}},
		connection.Credentials{Token: options.Token})
}
