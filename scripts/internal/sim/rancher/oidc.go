package rancher

const oidcSecrets = "cattle-oidc-client-secrets"

// oidcClientKind gives a client its id and secret only while the feature is on, as only then does the controller run.
func (s *Server) oidcClientKind() *kind {
	return &kind{
		named: true, prefix: "oidc-",
		stored: func(_ *call, r *record, old Object) {
			if old != nil || !s.featureIsOn("oidc-provider") {
				return
			}
			s.soon(r, func() {
				id, secret := "client-"+randomName(10), "secret-"+randomName(56)
				s.insertSteve(localCluster, secretType, Object{
					"metadata": Object{"name": id, "namespace": oidcSecrets}, "_type": "Opaque", "data": Object{"client-secret-1": encodeBase64(secret)},
				})
				r.set(Object{"status": Object{"clientID": id, "clientSecrets": Object{"client-secret-1": Object{"lastFiveCharacters": secret[len(secret)-5:]}}}})
			})
		},
		dropped: func(r *record) {
			s.drop(s.find(StevePrefix+secretType, localCluster+"/"+oidcSecrets+"/"+text(r.Object, "status", "clientID")))
		},
	}
}
