package rancher

import (
	"maps"
	"net/http"
	"strings"
)

// authProviders maps the id of each auth config to its type.
var authProviders = map[string]string{
	"activedirectory": "activeDirectoryConfig", "adfs": "adfsConfig", "azuread": "azureADConfig", "freeipa": "freeIpaConfig",
	"genericoidc": "genericOIDCConfig", "github": "githubConfig", "keycloak": "keyCloakConfig", "okta": "oktaConfig",
	"cognito": "cognitoConfig", "githubapp": "githubAppConfig", "keycloakoidc": "keyCloakOIDCConfig", "openldap": "openLdapConfig", "ping": "pingConfig",
}

const readOnly = "nocreate noupdate"

// everyResource holds the rules for metadata and status, which Rancher sets in code.
var everyResource = map[string]string{
	"uuid ownerReferences state transitioning transitioningMessage status conditions alertState": readOnly,
	"created removed": readOnly + " type=date",
	"creatorId":       readOnly + " ref=user",
	"namespaceId":     "noupdate ref=namespace",
}

// unlistedRules holds the other flags that the field list lacks, as types, then fields, then flags.
var unlistedRules = map[string]map[string]string{
	// In these, name is the Kubernetes name.
	"app catalog clusterCatalog projectCatalog clusterRegistrationToken clusterRoleTemplateBinding projectRoleTemplateBinding " +
		"globalRoleBinding etcdBackup multiClusterApp nodePool podSecurityPolicyTemplate podSecurityAdmissionConfigurationTemplate " +
		"clusterScan oidcClient setting feature token": {"name": "noupdate type=dnsLabel"},
	"secret certificate dockerCredential namespacedSecret namespacedCertificate namespacedDockerCredential": {
		"name": "noupdate type=hostname", "projectId": "noupdate ref=project", "kind": "noupdate",
	},
	"namespacedSecret namespacedCertificate namespacedDockerCredential": {"namespaceId": "required"},
	"namespacedCertificate": {
		"key": "writeOnly", "algorithm certFingerprint cn expiresAt issuedAt issuer keySize serialNumber subjectAlternativeNames version": readOnly,
	},
	"namespace": {"name": "required noupdate type=dnsLabel", "projectId": "noupdate ref=project"},
	"cluster": {
		"name": "type=dnsLabel",
		"agentFeatures agentImage aksStatus aliStatus allocatable apiEndpoint appliedAgentEnvVars appliedEnableNetworkPolicy appliedSpec " +
			"appliedPodSecurityPolicyTemplateId authImage caCert capabilities capacity certificatesExpiration componentStatuses driver " +
			"eksStatus failedSpec gkeStatus info istioEnabled limits linuxWorkerCount monitoringStatus nodeCount nodeVersion provider " +
			"requested scheduledClusterScanStatus serviceAccountTokenSecret version windowsWorkerCount": readOnly,
	},
	"clusterRegistrationToken": {
		"command insecureCommand insecureNodeCommand insecureWindowsNodeCommand manifestUrl nodeCommand token windowsNodeCommand expiresAt": readOnly,
	},
	"project":                               {"backingNamespace monitoringStatus podSecurityPolicyTemplateId": readOnly},
	"catalog clusterCatalog projectCatalog": {"commit lastRefreshTimestamp credentialSecret": readOnly},
	"clusterLogging":                        {"appliedSpec failedSpec": readOnly},
	"app":                                   {"appliedFiles lastAppliedTemplate notes helmVersion": readOnly},
	"kontainerDriver":                       {"actualUrl executablePath": readOnly},
	"user":                                  {"username": "noupdate"},
	"etcdBackup":                            {"clusterId": "required noupdate ref=cluster", "backupConfig": "noupdate"},
	"feature":                               {"value": "nullable"},
	// RKE's own types.
	"s3BackupConfig": {"secretKey": "password"},
	"privateRegistry globalOpenstackOpts globalVsphereOpts virtualCenterConfig weaveNetworkProvider": {"password": "password"},
	"rkeConfigNode bastionHost": {"sshKey": "password"},
	"azureCloudProvider":        {"aadClientSecret aadClientCertPassword": "password"},
	"s3CredentialConfig":        {"secretKey": "password"},
	// Booleans and numbers that are pointers, and so can be unset.
	"podSecurityPolicyTemplate":                          {"allowPrivilegeEscalation defaultAllowPrivilegeEscalation": "nullable"},
	"secret namespacedSecret":                            {"immutable": "nullable"},
	"genericOIDCConfig cognitoConfig keyCloakOIDCConfig": {"groupSearchEnabled": "nullable"},
	"eksClusterConfigSpec":                               {"ebsCSIDriver privateAccess publicAccess secretsEncryption": "nullable"},
}

func (set *schemaSet) addUnlistedRules() {
	for _, typeID := range authProviders {
		if sc := set.types[typeID]; sc != nil {
			sc.resource, sc.baseType = true, "authConfig"
			sc.actions = map[string]action{"disable": {}}
			if input := ldapTestInputs[typeID]; input != "" {
				sc.actions["testAndApply"] = action{Input: input}
			}
		}
	}
	for typeIDs, rules := range unlistedRules {
		for typeID := range strings.FieldsSeq(typeIDs) {
			set.types[typeID].apply(rules)
		}
	}
	for sc := range maps.Values(set.types) {
		if sc.resource {
			sc.apply(everyResource)
			sc.addMethods()
		}
		for _, f := range sc.fields {
			// A Go bool is never absent. In nested types the list cannot tell one from a pointer.
			if f.Type == "boolean" && !f.Nullable && f.Default == nil && (sc.resource || f.Required) {
				f.Default = false
			}
		}
	}
}

func (sc *schema) apply(rules map[string]string) {
	for names, flags := range rules {
		for name := range strings.FieldsSeq(names) {
			sc.flag(name, strings.Fields(flags)...)
		}
	}
}

func (sc *schema) addMethods() {
	sc.collectionMethods = []string{http.MethodGet, http.MethodPost}
	sc.resourceMethods = []string{http.MethodGet, http.MethodPut, http.MethodDelete}
	switch sc.baseType {
	case "authConfig", "feature":
		sc.collectionMethods, sc.resourceMethods = sc.collectionMethods[:1], sc.resourceMethods[:2]
	case "principal", "ldapConfig":
		sc.collectionMethods, sc.resourceMethods = sc.collectionMethods[:1], sc.resourceMethods[:1]
	case "clusterScan":
		sc.collectionMethods, sc.resourceMethods = sc.collectionMethods[:1], []string{http.MethodGet, http.MethodDelete}
	case "token":
		sc.resourceMethods = []string{http.MethodGet, http.MethodDelete}
	}
}
