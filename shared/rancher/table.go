package rancher

import (
	"strings"
	"sync"

	"github.com/muster/muster/shared/kube"
	"github.com/muster/muster/shared/resource"
)

const (
	monitoringChart = "the rancher-monitoring chart, through rancher.AppV2"
	loggingChart    = "the rancher-logging chart, through rancher.AppV2"
)

//go:generate go test -run TestReferencePageIsCurrent . -update

// rows is every kind. Its properties are in properties/NAME.txt.
var rows = sync.OnceValue(func() []*row {
	return []*row{
		authConfig("ActiveDirectory", "Active Directory", "activeDirectoryConfig", "activedirectory", ""),
		{
			name: "App", doc: "A Helm chart installed in a project.", apiType: "app", scope: inProject, identity: uniqueName,
			removedIn: "2.11", successor: "rancher.AppV2", waits: true, behaviour: apps(),
		},
		{
			name: "AppV2", doc: "A Helm release of a chart from a CatalogV2.", apiType: "catalog.cattle.io.app", scope: v1InCluster, identity: uniqueName,
			namespace: "namespace", unexported: "annotations", updatesWhole: true, behaviour: releaseObjects(),
		},
		authConfig("AuthConfigAdfs", "AD FS", "adfsConfig", "adfs", ""),
		authConfig("AuthConfigAzureAd", "Microsoft Entra ID", "azureADConfig", "azuread", ""),
		authConfig("AuthConfigCognito", "Amazon Cognito", "cognitoConfig", "cognito", "2.12"),
		authConfig("AuthConfigFreeIpa", "FreeIPA", "freeIpaConfig", "freeipa", ""),
		authConfig("AuthConfigGenericOidc", "any OpenID Connect provider", "genericOIDCConfig", "genericoidc", "2.9"),
		authConfig("AuthConfigGithub", "GitHub", "githubConfig", "github", ""),
		authConfig("AuthConfigGithubApp", "a GitHub App", "githubAppConfig", "githubapp", "2.13"),
		authConfig("AuthConfigKeycloak", "Keycloak, over SAML", "keyCloakConfig", "keycloak", ""),
		authConfig("AuthConfigKeycloakOidc", "Keycloak, over OpenID Connect", "keyCloakOIDCConfig", "keycloakoidc", "2.6"),
		authConfig("AuthConfigOkta", "Okta, over SAML", "oktaConfig", "okta", ""),
		authConfig("AuthConfigOpenLdap", "OpenLDAP", "openLdapConfig", "openldap", ""),
		authConfig("AuthConfigPing", "PingIdentity, over SAML", "pingConfig", "ping", ""),
		{name: "Bootstrap", doc: "Makes a fresh server usable: the admin's password, server-url, and a token for the connection.", admin: true, behaviour: behaviour{check: checkTTL("tokenTtl")}},
		{
			name: "Catalog", doc: "A repository of charts for App and MultiClusterApp.", apiType: "catalog", identity: uniqueName,
			variants:  map[string]string{"clusterId": "clusterCatalog", "projectId": "projectCatalog"},
			removedIn: "2.11", successor: "rancher.CatalogV2", waits: true, replaceable: true, behaviour: catalogs(),
		},
		{
			name: "CatalogV2", doc: "A Helm, OCI or git repository of charts in one cluster. Its apps outlive it.", apiType: repoType, scope: v1InCluster,
			identity: uniqueName, replaceable: true, behaviour: repositories(),
		},
		projectSecret("Certificate", "A TLS certificate and its key", "certificate", "namespacedCertificate", nil),
		{
			name: "CloudCredential", doc: "A cloud account's keys, for hosted clusters and machines.", apiType: "cloudCredential",
			needsBlock: true, replaceable: true, behaviour: cloudCredentials(),
		},
		{
			name: "Cluster", doc: "A Kubernetes cluster in Rancher: imported, RKE, k3s, EKS, AKS or GKE.", apiType: "cluster", identity: uniqueName,
			resend: []string{"name"}, whole: upgradeBlocks, teams: resource.TeamsLookUp, inventoried: true, bindings: "ClusterRoleTemplateBinding", behaviour: clusterObjects(),
			additions: []resource.Field{{Name: "access", Doc: "How Muster reaches the cluster, to install Rancher's agent.", Type: kube.DirectAccessType}},
		},
		alerting("ClusterAlertGroup", "Who is told of a cluster's alerts.", "clusterAlertGroup", alertGroups()),
		alerting("ClusterAlertRule", "A condition that raises an alert in a cluster.", "clusterAlertRule", behaviour{}),
		{
			name: "ClusterDriver", doc: "A driver for a hosted Kubernetes service.", apiType: "kontainerDriver",
			admin: true, waits: true, behaviour: drivers("builtIn"),
		},
		logging("ClusterLogging", "Where a cluster's logs go.", "clusterLogging"),
		{
			name: "ClusterProxyConfigV2", doc: "Lets a cluster's service accounts reach it through Rancher.", apiType: "management.cattle.io.clusterproxyconfig",
			scope: v1Management, identity: uniqueName, namespace: "clusterId", usualName: "clusterproxyconfig", since: "2.9", replaceable: true,
		},
		binding("ClusterRoleTemplateBinding", "Gives a user or a group a role in a cluster.", "clusterRoleTemplateBinding", false),
		{
			name: "ClusterScan", doc: "The result of a CIS scan. For look-ups only.", apiType: "clusterScan", lookupOnly: true,
			removedIn: "2.7.2", successor: "the CIS benchmark chart, through rancher.AppV2",
		},
		{name: "ClusterSync", doc: "Waits for a cluster to be ready, and gives its project ids. It makes nothing in Rancher."},
		{
			name: "ClusterTemplate", doc: "A template for RKE1 clusters, with its revisions.", apiType: "clusterTemplate",
			removedIn: "2.12", successor: "rancher.ClusterV2", behaviour: clusterTemplates(),
		},
		{
			name: "ClusterV2", doc: "An RKE2 or K3s cluster that Rancher builds or, without rkeConfig, an imported one.", apiType: provisioningType, scope: v1Management,
			identity: uniqueName, namespace: "fleetNamespace", defaultNamespace: fleetNamespace, since: "2.6", bindings: "ClusterRoleTemplateBinding", behaviour: provisioningObjects(),
		},
		keyedData("ConfigMapV2", "ConfigMap"),
		{
			name: "CustomUserToken", doc: "An API token of another local user, renewed before it expires.", admin: true, deletesImported: true,
			behaviour: behaviour{check: checkTTL("ttl")},
		},
		{
			name: "EtcdBackup", doc: "A snapshot of an RKE1 cluster's etcd.", apiType: "etcdBackup", identity: uniqueName,
			removedIn: "2.12", successor: "the etcd snapshots of rancher.ClusterV2", behaviour: etcdBackups(),
		},
		{
			name: "Feature", doc: "A feature flag.", apiType: "feature", identity: builtIn, resend: []string{"value"}, admin: true,
			retainReason: "turning a feature back can restart Rancher and remove what depends on it", behaviour: features(),
		},
		{name: "GlobalRole", doc: "A role over the whole server.", apiType: "globalRole", admin: true, inventoried: true, behaviour: globalRoles()},
		binding("GlobalRoleBinding", "Gives a user or a group a global role.", "globalRoleBinding", true),
		{
			name: "MachineConfigV2", doc: "How the machines of a ClusterV2's pool are built.", apiType: anyMachineType, scope: v1Management, variants: machineTypes,
			identity: anyName, namespace: "fleetNamespace", defaultNamespace: fleetNamespace, needsBlock: true, since: "2.6", behaviour: machineConfigs(),
		},
		{
			name: "MultiClusterApp", doc: "A Helm chart installed in several projects.", apiType: "multiClusterApp", identity: uniqueName,
			removedIn: "2.11", successor: "Fleet", resend: []string{"roles"}, waits: true, behaviour: multiClusterApps(),
		},
		{
			name: "Namespace", doc: "A namespace in a project.", apiType: "namespace", scope: inCluster, identity: uniqueName, waits: true,
			teams: resource.TeamsWrite, inventoried: true,
			resend: []string{"resourceQuota", "containerDefaultResourceLimit"}, retainReason: "deleting a namespace destroys everything in it", behaviour: namespaces(),
		},
		{name: "NodeDriver", doc: "A driver that makes machines.", apiType: "nodeDriver", admin: true, waits: true, behaviour: drivers("builtin")},
		{
			name: "NodePool", doc: "A set of machines in an RKE1 cluster. Of no use from Rancher 2.12, which ended RKE1.", apiType: "nodePool", identity: uniqueName,
			removedIn: "2.15", successor: "the machine pools of rancher.ClusterV2", waits: true, retainReason: "deleting a node pool destroys its machines",
			behaviour: behaviour{machines: nodePoolMachines},
		},
		{
			name: "NodeTemplate", doc: "How a node pool makes its machines.", apiType: "nodeTemplate", needsBlock: true,
			removedIn: "2.12", successor: "rancher.MachineConfigV2", behaviour: behaviour{driver: nodeDriverOf},
		},
		{
			name: "Notifier", doc: "A channel for alerts.", apiType: "notifier", needsBlock: true,
			removedIn: "2.9", successor: monitoringChart, replaceable: true,
		},
		{
			name: "OidcClient", doc: "An application that logs people in with Rancher as its OpenID Connect provider.", apiType: "oidcClient", identity: uniqueName,
			since: "2.12", admin: true, behaviour: behaviour{obstacle: oidcProviderOff},
		},
		{
			name: "PodSecurityAdmissionTemplate", doc: "Pod Security Admission settings that a cluster can name.",
			apiType: "podSecurityAdmissionConfigurationTemplate", identity: uniqueName, since: "2.7.2", replaceable: true,
			behaviour: behaviour{isSystem: named("rancher-privileged", "rancher-restricted")},
		},
		{
			name: "PodSecurityPolicyTemplate", doc: "A pod security policy that a cluster or a project can name.",
			apiType: "podSecurityPolicyTemplate", identity: uniqueName, removedIn: "2.9", successor: "rancher.PodSecurityAdmissionTemplate", replaceable: true,
			behaviour: behaviour{isSystem: named("restricted", "restricted-noroot", "unrestricted")},
		},
		{name: "Principal", doc: "A user or a group of an auth provider, whose id a binding takes. For look-ups only.", apiType: "principal", lookupOnly: true},
		{
			name: "Project", doc: "A group of namespaces in a cluster, with its members and quotas.", apiType: "project",
			waits: true, usableEarly: true, teams: resource.TeamsWrite, inventoried: true, bindings: "ProjectRoleTemplateBinding", behaviour: projects(),
		},
		alerting("ProjectAlertGroup", "Who is told of a project's alerts.", "projectAlertGroup", alertGroups()),
		alerting("ProjectAlertRule", "A condition that raises an alert in a project.", "projectAlertRule", behaviour{}),
		logging("ProjectLogging", "Where a project's logs go.", "projectLogging"),
		binding("ProjectRoleTemplateBinding", "Gives a user or a group a role in a project.", "projectRoleTemplateBinding", false),
		projectSecret("Registry", "Credentials for image registries", "dockerCredential", "namespacedDockerCredential", nil),
		{name: "RoleTemplate", doc: "A role for clusters or for projects.", apiType: "roleTemplate", inventoried: true, behaviour: roleTemplates()},
		projectSecret("Secret", "An opaque secret", "secret", "namespacedSecret", othersKeys),
		keyedData("SecretV2", "Secret"),
		{
			name: "Setting", doc: "A server setting. A delete puts back the value that it had.", apiType: "setting", identity: builtIn,
			resend: []string{"value"}, admin: true, behaviour: settings(),
		},
		{
			name: "StorageClassV2", doc: "A Kubernetes StorageClass in one of Rancher's clusters. Its volumes outlive it.", apiType: "storage.k8s.io.storageclass",
			scope: v1InCluster, identity: uniqueName, replaceable: true,
		},
		{name: "Token", doc: "An API token of the connection's user, renewed before it expires.", apiType: "token", admin: true, deletesImported: true, behaviour: tokenObjects()},
		{
			name: "User", doc: "A local user. To log in, they also need a GlobalRoleBinding.", apiType: "user", identity: uniqueName, nameField: "username",
			admin: true, deletesImported: true, inventoried: true, behaviour: users(),
		},
	}
})

// providerNames gives the row for each type that Terraform and Pulumi name otherwise, in lower case.
var providerNames = map[string]string{
	"rancher.authconfigactivedirectory":                 "ActiveDirectory",
	"rancher.podsecurityadmissionconfigurationtemplate": "PodSecurityAdmissionTemplate",
}

func authConfig(name, provider, apiType, id, since string) *row {
	return &row{
		name: name, doc: "Lets people log in with " + provider + ".", apiType: apiType, identity: builtIn, fixedID: id, since: since, admin: true,
		retainReason: "disabling an auth provider removes its users, their tokens and their bindings", behaviour: authConfigs(id),
	}
}

func projectSecret(name, what, apiType, namespaced string, contents objectCheck) *row {
	return &row{
		name: name, doc: what + ", in each namespace of a project or in one.", apiType: apiType, scope: inProject, identity: uniqueName,
		variants: map[string]string{"namespaceId": namespaced}, replaceable: true, teams: resource.TeamsWrite, behaviour: projectSecrets(contents),
	}
}

func keyedData(name, kind string) *row {
	return &row{
		name: name, doc: "A Kubernetes " + kind + " in one of Rancher's clusters.", apiType: strings.ToLower(kind), scope: v1InCluster, identity: uniqueName,
		namespace: "namespace", defaultNamespace: "default", replaceable: true, teams: resource.TeamsWrite,
		behaviour: behaviour{guard: guardData, contents: othersKeys, isSystem: isSystemData},
	}
}

func binding(name, doc, apiType string, admin bool) *row {
	r := &row{name: name, doc: doc, apiType: apiType, identity: anyName, admin: admin, replaceable: true, deletesImported: true, inventoried: true, behaviour: bindings()}
	if apiType == "projectRoleTemplateBinding" {
		r.teams = resource.TeamsWrite
	}
	return r
}

func alerting(name, doc, apiType string, b behaviour) *row {
	return &row{name: name, doc: doc, apiType: apiType, removedIn: "2.9", successor: monitoringChart, waits: true, replaceable: true, behaviour: b}
}

func logging(name, doc, apiType string) *row {
	return &row{
		name: name, doc: doc, apiType: apiType, needsBlock: true, removedIn: "2.7.0", successor: loggingChart, waits: true, replaceable: true,
		behaviour: loggingTargets(),
	}
}
