package rancher

// Where a type's objects live, which gives the part of their id before the colon.
const (
	inCluster   = "<cluster>"
	inProject   = "<project>"
	inNamespace = "<namespace>"
	globalData  = "cattle-global-data"
)

// kind is what a /v3 type does beyond its schema. Every hook is optional.
type kind struct {
	// named means that name is the Kubernetes name. Otherwise the id is prefix and five random characters.
	named     bool
	prefix    string
	namespace string
	// downstream objects live in their cluster, which must be connected.
	downstream bool
	// begins is the state of a new object until its controller has seen it.
	begins string
	// finalized objects stay for a while after a DELETE.
	finalized bool
	// annotated fields are stored as annotations.
	annotated []string
	// packed fields share one Secret's data, so a PUT of one replaces all.
	packed []string

	// admit checks and completes an object before it is stored; old is nil on a create.
	admit  func(c *call, o, old Object) error
	stored func(c *call, r *record, old Object)
	// refresh brings a record up to date before it is read, and show edits an answer.
	refresh func(r *record)
	show    func(c *call, shown Object)
	// missed hears of an id that was asked for and not found.
	missed  func(id string)
	guard   func(c *call, r *record) error
	dropped func(r *record)

	actions           map[string]actionFunc
	collectionActions map[string]actionFunc
}

// actionFunc returns the answer's body, if it has one. A collection action has no record.
type actionFunc func(c *call, r *record) (any, error)

// sets returns an action that only sets a field.
func sets(field string, value any) actionFunc {
	return func(_ *call, r *record) (any, error) {
		r.Object[field] = value
		return nil, nil
	}
}

func (s *Server) kindTable() map[string]*kind {
	kinds := map[string]*kind{
		"cluster":                  s.clusterKind(),
		"clusterRegistrationToken": s.registrationKind(),
		"project":                  s.projectKind(),
		"namespace":                s.namespaceKind(),

		"user":                       s.userKind(),
		"token":                      s.tokenKind(),
		"authConfig":                 s.authConfigKind(),
		"oidcClient":                 s.oidcClientKind(),
		"ldapConfig":                 {},
		"principal":                  {collectionActions: map[string]actionFunc{"search": s.searchPrincipals}},
		"roleTemplate":               {prefix: "rt-", finalized: true, admit: s.admitRoleTemplate, guard: s.guardRoleTemplate},
		"globalRole":                 {prefix: "gr-", finalized: true, admit: s.admitGlobalRole, guard: guardBuiltIn},
		"globalRoleBinding":          {named: true, prefix: "grb-", finalized: true, admit: s.admitGlobalBinding},
		"clusterRoleTemplateBinding": s.bindingKind("cluster", "crtb-", inCluster),
		"projectRoleTemplateBinding": s.bindingKind("project", "prtb-", inProject),

		"setting":         {named: true, admit: admitSetting, show: showSetting, guard: guardSetting},
		"feature":         {named: true, admit: admitFeature},
		"cloudCredential": s.credentialKind(),
		"nodeDriver":      s.driverKind("nd-", s.guardNodeDriver),
		"kontainerDriver": s.driverKind("kd-", guardBuiltIn),

		"podSecurityAdmissionConfigurationTemplate": {named: true, admit: admitAdmissionTemplate, guard: s.guardAdmissionTemplate},

		StevePrefix + provisioningType: {dropped: func(r *record) { s.drop(s.find("cluster", text(r.Object, "status", "clusterName"))) }},
	}
	s.addSecretKinds(kinds)
	s.addRemovedKinds(kinds)
	return kinds
}
