package rancher_test

import (
	"net/http"

	sim "github.com/muster/muster/scripts/internal/sim/rancher"
)

// life is one kind's way from a create to an update. Facts use the API's names,
// and are checked against what the stand-in stores.
type life struct {
	kind, apiType string
	spec          string
	facts         string
	// The update replaces from with to in spec, after which becomes holds.
	from, to, becomes string
	// gone is the release that removed the kind, and since the one that brought it.
	gone, since string
	// stays is what holds after a delete, for an object that is always there.
	stays string
	// tamper is another tool's write, and drift the property that it changes.
	tamper func(*site)
	drift  string
}

const (
	saml = `displayNameField: old, groupsField: groups, uidField: uid, userNameField: user, idpMetadataContent: "<xml/>", rancherApiHost: "https://r.example.com",
		spCert: CERT, spKey: $one, entityId: rancher, accessMode: unrestricted`
	directory = `servers: [ldap.example.com], userSearchBase: "ou=old", serviceAccountPassword: $one, groupDnAttribute: dn, port: 636, tls: true, accessMode: restricted,
		certificate: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0t`
	samlFacts      = "enabled=true spKey=" + password + " entityID=rancher"
	directoryFacts = "enabled=true groupDNAttribute=dn serviceAccountPassword=" + password + " port=636"
	disabled       = "enabled=false"

	releaseType      = "catalog.cattle.io.app"
	repoType         = "catalog.cattle.io.clusterrepo"
	provisioningType = "provisioning.cattle.io.cluster"
	ec2ConfigType    = "rke-machine-config.cattle.io.amazonec2config"
	helmValues       = sim.HelmValues + "/"
)

func samlLife(kind string) life {
	return life{kind: kind, apiType: "authConfig", spec: saml, facts: samlFacts, from: "old", to: "new", becomes: "displayNameField=new spKey=" + password, stays: disabled}
}

func directoryLife(kind, more string) life {
	return life{kind: kind, apiType: "authConfig", spec: directory + ", " + more, facts: directoryFacts, from: "old", to: "new", becomes: "userSearchBase=ou=new", stays: disabled}
}

func oidcLife(kind, since, facts string) life {
	return life{
		kind: kind, apiType: "authConfig", since: since, stays: disabled, spec: `clientId: id, clientSecret: $one, accessMode: required, issuer: i, rancherUrl: r, groups_field: old`,
		facts: "enabled=true groupsClaim=old " + facts, from: "old", to: "new", becomes: "groupsClaim=new",
	}
}

func alertGroupLife(kind, apiType, parent string) life {
	return life{
		kind: kind, apiType: apiType, gone: "2.9", spec: parent + `, groupWaitSeconds: 5, recipients: [{notifierId: "$notifier", recipient: old}]`,
		facts: "groupWaitSeconds=5 recipients/0/notifierType=slack", from: "old", to: "new", becomes: "recipients/0/recipient=new",
	}
}

func loggingLife(kind, apiType, parent string) life {
	return life{
		kind: kind, apiType: apiType, gone: "2.7.0",
		spec:  parent + `, kind: fluentd, enableJsonParsing: true, fluentdConfig: {fluentServers: [{endpoint: "old:24224", password: $one}]}`,
		facts: "enableJSONParsing=true fluentForwarderConfig/fluentServers/0/password=" + password,
		from:  "old", to: "new", becomes: "fluentForwarderConfig/fluentServers/0/endpoint=new:24224 fluentForwarderConfig/fluentServers/0/password=" + password,
	}
}

func driverLife(kind, apiType string) life {
	return life{
		kind: kind, apiType: apiType, spec: `url: "https://drivers.example.com/d", active: true, builtin: false, whitelistDomains: [b.example.com, a.example.com]`,
		facts: "active=true", from: "active: true", to: "active: false", becomes: "active=false state=inactive",
	}
}

func lives() []life { return append(v3Lives(), v1Lives()...) }

func v3Lives() []life {
	return []life{
		directoryLife("ActiveDirectory", "serviceAccountUsername: svc, testUsername: ann, testPassword: $two"),
		{
			kind: "App", apiType: "app", gone: "2.11",
			spec:  `projectId: "$project", targetNamespace: web, catalogName: library, templateName: nginx, templateVersion: 1.0.0, answers: {replicas: 2}, secretAnswers: {key: $one}, valuesYaml: YTogYg==`,
			facts: "externalId=catalog://?catalog=library&template=nginx&version=1.0.0 answers/replicas=2 answers/key=" + password,
			from:  "1.0.0", to: "1.1.0", becomes: "externalId=catalog://?catalog=library&template=nginx&version=1.1.0 answers/key=" + password,
		},
		samlLife("AuthConfigAdfs"),
		{
			kind: "AuthConfigAzureAd", apiType: "authConfig", stays: disabled,
			spec:  `applicationId: old, applicationSecret: $one, accessMode: required, authEndpoint: a, graphEndpoint: g, rancherUrl: r, tenantId: t, tokenEndpoint: e`,
			facts: "enabled=true applicationSecret=" + password, from: "old", to: "new", becomes: "applicationId=new",
		},
		directoryLife("AuthConfigFreeIpa", `serviceAccountDistinguishedName: "cn=svc", nestedGroupMembershipEnabled: true`),
		{
			kind: "AuthConfigGenericOidc", apiType: "authConfig", since: "2.9", stays: disabled, spec: `clientId: id, clientSecret: $one, accessMode: required, issuer: i, rancherUrl: r, scopes: openid`,
			facts: "enabled=true scope=openid", from: "$one", to: "$two", becomes: "clientSecret=" + otherPassword,
		},
		{
			kind: "AuthConfigGithub", apiType: "authConfig", stays: disabled, spec: `clientId: old, clientSecret: $one, accessMode: required`,
			facts: "enabled=true clientSecret=" + password, from: "old", to: "new", becomes: "clientId=new",
		},
		{
			kind: "AuthConfigGithubApp", apiType: "authConfig", since: "2.13", stays: disabled,
			spec:  `appId: 1, clientId: old, clientSecret: $one, privateKey: $two, accessMode: required`,
			facts: "enabled=true appId=1 tls=true privateKey=" + otherPassword, from: "old", to: "new", becomes: "clientId=new",
		},
		oidcLife("AuthConfigCognito", "2.12", "nameClaim=cognito:username"),
		oidcLife("AuthConfigKeycloakOidc", "2.6", "nameClaim="),
		samlLife("AuthConfigKeycloak"),
		samlLife("AuthConfigOkta"),
		directoryLife("AuthConfigOpenLdap", `serviceAccountDistinguishedName: "cn=svc", testUsername: ann, testPassword: $two`),
		samlLife("AuthConfigPing"),
		{
			kind: "Catalog", apiType: "clusterCatalog", gone: "2.11", spec: `scope: cluster, clusterId: $cluster, url: "https://old.example.com", version: helm_v3, password: $one, refresh: true`,
			facts: "helmVersion=helm_v3 password=" + password, from: "old", to: "new", becomes: "url=https://new.example.com",
		},
		{
			kind: "Certificate", apiType: "certificate", spec: `projectId: "$project", certs: "$certificate", key: {fromSecret: muster/inputs/key}, description: old`,
			facts: "description=old", from: "description: old", to: "description: new", becomes: "description=new key=$key",
		},
		{
			kind: "CloudCredential", apiType: "cloudCredential", spec: `vsphereCredentialConfig: {username: old, vcenter: v, password: $one}`,
			facts: "vmwarevspherecredentialConfig/password=" + password, from: "old", to: "new",
			becomes: "vmwarevspherecredentialConfig/username=new vmwarevspherecredentialConfig/password=" + password,
		},
		{
			kind: "Cluster", apiType: "cluster", spec: `description: old, clusterAuthEndpoint: {enabled: true, fqdn: k.example.com}, k3sConfig: {version: v1.30.1, upgradeStrategy: {serverConcurrency: 2}}`,
			facts: "localClusterAuthEndpoint/fqdn=k.example.com k3sConfig/kubernetesVersion=v1.30.1 k3sConfig/k3supgradeStrategy/serverConcurrency=2",
			from:  "old", to: "new", becomes: "description=new",
		},
		alertGroupLife("ClusterAlertGroup", "clusterAlertGroup", "clusterId: $cluster"),
		{
			kind: "ClusterAlertRule", apiType: "clusterAlertRule", gone: "2.9", spec: `clusterId: $cluster, groupId: "$clusterGroup", metricRule: {duration: 5m, expression: up, thresholdValue: 0.5}`,
			facts: "metricRule/thresholdValue=0.5", from: "0.5", to: "0.75", becomes: "metricRule/thresholdValue=0.75",
		},
		driverLife("ClusterDriver", "kontainerDriver"),
		loggingLife("ClusterLogging", "clusterLogging", "clusterId: $cluster"),
		{
			kind: "ClusterRoleTemplateBinding", apiType: "clusterRoleTemplateBinding", spec: `clusterId: $cluster, userId: $user, roleTemplateId: cluster-member`,
			facts: "userId=$user", from: "cluster-member", to: "nodes-view", becomes: "roleTemplateId=nodes-view",
		},
		{
			kind: "ClusterTemplate", apiType: "clusterTemplate", gone: "2.12",
			spec:  `description: old, members: [{accessType: owner, userPrincipalId: "local://$user"}], templateRevisions: [{name: v1, default: true, clusterConfig: {rkeConfig: {network: {plugin: canal}}}}]`,
			facts: "members/0/accessType=owner", from: "old", to: "new", becomes: "description=new",
		},
		{
			kind: "EtcdBackup", apiType: "etcdBackup", gone: "2.12", spec: `clusterId: $cluster, manual: true, labels: {by: old}, backupConfig: {retention: 3, s3BackupConfig: {bucketName: b, accessKey: $one, secretKey: $two}}`,
			facts: "backupConfig/s3BackupConfig/secretKey=" + otherPassword, from: "old", to: "new", becomes: "labels/by=new",
		},
		{
			kind: "Feature", apiType: "feature", spec: `name: unsupported-storage-drivers, value: true, labels: {by: old}`,
			facts: "value=true", from: "old", to: "new", becomes: "labels/by=new value=true", stays: "value=false",
		},
		{
			kind: "GlobalRole", apiType: "globalRole", spec: `newUserDefault: false, rules: [{verbs: [get], nonResourceUrls: [/old]}]`,
			facts: "rules/0/nonResourceURLs/0=/old", from: "old", to: "new", becomes: "rules/0/nonResourceURLs/0=/new",
		},
		{
			kind: "GlobalRoleBinding", apiType: "globalRoleBinding", spec: `userId: $user, globalRoleId: user-base`,
			facts: "userId=$user", from: "user-base", to: "clusters-create", becomes: "globalRoleId=clusters-create",
		},
		{
			kind: "MultiClusterApp", apiType: "multiClusterApp", gone: "2.11",
			spec:  `catalogName: library, templateName: my-chart, templateVersion: 1.0.0-rc1, roles: [project-member], targets: [{projectId: "$project"}], answers: [{values: {a: b}, secretValues: {c: $one}}]`,
			facts: "templateVersionId=cattle-global-data:library-my-chart-1.0.0-rc1 answers/0/values/a=b answers/0/values/c=" + password,
			from:  `1.0.0-rc1, roles: [project-member], targets: [{projectId: "$project"}]`, to: `2.0.0, roles: [project-member], targets: [{projectId: "$other"}]`,
			becomes: "templateVersionId=cattle-global-data:library-my-chart-2.0.0 targets/0/projectId=$other targets/1= answers/0/values/c=" + password,
		},
		{
			kind: "Namespace", apiType: "namespace", spec: `projectId: "$project", description: ours, containerResourceLimit: {limitsCpu: 1}`,
			facts: "containerDefaultResourceLimit/limitsCpu=1 projectId=$project", from: "$project", to: "$other", becomes: "projectId=$other description=ours",
		},
		driverLife("NodeDriver", "nodeDriver"),
		{
			kind: "NodePool", apiType: "nodePool", gone: "2.15", spec: `clusterId: $cluster, hostnamePrefix: n, nodeTemplateId: "$template", quantity: 1, worker: true, nodeTaints: [{key: k, effect: NoSchedule}]`,
			facts: "worker=true nodeTaints/0/key=k", from: "quantity: 1", to: "quantity: 3", becomes: "quantity=3",
		},
		{
			kind: "NodeTemplate", apiType: "nodeTemplate", gone: "2.12", spec: `engineInstallUrl: "https://old", engineRegistryMirrors: [m], openstackConfig: {floatingIpPool: p, password: $one}`,
			facts: "engineRegistryMirror/0=m openstackConfig/floatingipPool=p openstackConfig/password=" + password, from: "old", to: "new", becomes: "engineInstallURL=https://new",
		},
		{
			kind: "Notifier", apiType: "notifier", gone: "2.9", spec: `clusterId: $cluster, slackConfig: {url: $one, defaultRecipient: ops}`,
			facts: "slackConfig/url=" + password, from: "slackConfig: {url: $one, defaultRecipient: ops}", to: "pagerdutyConfig: {serviceKey: $two}",
			becomes: "pagerdutyConfig/serviceKey=" + otherPassword + " slackConfig=",
		},
		{
			kind: "OidcClient", apiType: "oidcClient", since: "2.12", spec: `redirectUris: ["https://old.example.com"]`,
			facts: "tokenExpirationSeconds=3600", from: "old", to: "new", becomes: "redirectURIs/0=https://new.example.com",
		},
		{
			kind: "PodSecurityAdmissionTemplate", apiType: "podSecurityAdmissionConfigurationTemplate", since: "2.7.2",
			spec:  `defaults: {enforce: baseline, enforceVersion: latest}, exemptions: {namespaces: [a]}`,
			facts: "configuration/defaults/enforce-version=latest configuration/exemptions/namespaces/0=a", from: "baseline", to: "restricted",
			becomes: "configuration/defaults/enforce=restricted configuration/exemptions/namespaces/0=a",
		},
		{
			kind: "PodSecurityPolicyTemplate", apiType: "podSecurityPolicyTemplate", gone: "2.9",
			spec:  `hostIpc: true, allowedCsiDrivers: [{name: ebs}], supplementalGroup: {rule: MustRunAs, ranges: [{min: 0, max: 9}]}, seLinux: {rule: RunAsAny, seLinuxOption: {level: s0}}`,
			facts: "hostIPC=true allowedCSIDrivers/0/name=ebs supplementalGroups/ranges/0/max=9 seLinux/seLinuxOptions/level=s0", from: "hostIpc: true, ", to: "", becomes: "hostIPC=false",
		},
		{
			kind: "Project", apiType: "project", spec: `clusterId: $cluster, resourceQuota: {projectLimit: {pods: 20}, namespaceDefaultLimit: {pods: 5}}, containerResourceLimit: {limitsMemory: 1Gi}`,
			facts: "resourceQuota/limit/pods=20 namespaceDefaultResourceQuota/limit/pods=5 containerDefaultResourceLimit/limitsMemory=1Gi",
			from:  "pods: 20", to: "pods: 30", becomes: "resourceQuota/limit/pods=30 namespaceDefaultResourceQuota/limit/pods=5",
		},
		alertGroupLife("ProjectAlertGroup", "projectAlertGroup", `projectId: "$project"`),
		{
			kind: "ProjectAlertRule", apiType: "projectAlertRule", gone: "2.9", spec: `projectId: "$project", groupId: "$projectGroup", severity: info, podRule: {podId: "web:p"}`,
			facts: "podRule/podId=web:p", from: "severity: info, ", to: "", becomes: "severity=critical",
		},
		loggingLife("ProjectLogging", "projectLogging", `projectId: "$project"`),
		{
			kind: "ProjectRoleTemplateBinding", apiType: "projectRoleTemplateBinding", spec: `projectId: "$project", groupPrincipalId: "github_team://1", roleTemplateId: project-member`,
			facts: "groupPrincipalId=github_team://1", from: "project-member", to: "read-only", becomes: "roleTemplateId=read-only",
		},
		{
			kind: "Registry", apiType: "dockerCredential", spec: `projectId: "$project", registries: [{address: b, username: old, password: $one}, {address: a, username: u, password: $two}]`,
			facts: "registries/b/password=" + password, from: "old", to: "new", becomes: "registries/b/username=new registries/b/password=" + password + " registries/a/password=" + otherPassword,
		},
		{
			kind: "RoleTemplate", apiType: "roleTemplate", spec: `context: project, defaultRole: true, rules: [{apiGroups: [""], resources: [pods], verbs: [get], resourceNames: [one]}]`,
			facts: "projectCreatorDefault=true", from: ", resourceNames: [one]", to: "", becomes: "rules/0/resourceNames= projectCreatorDefault=true",
		},
		{
			kind: "Secret", apiType: "namespacedSecret", spec: `projectId: "$project", namespaceId: web, data: {a: $one, b: $two}`,
			facts: "data/a=Zmlyc3Qtc2VjcmV0LXZhbHVl", from: "a: $one, b: $two", to: "a: $two", becomes: "data/a=c2Vjb25kLXNlY3JldC12YWx1ZQ== data/b=",
		},
		{kind: "Setting", apiType: "setting", spec: `name: ui-pl, value: " old "`, facts: "value=old", from: "old", to: "new", becomes: "value=new", stays: "value="},
		{kind: "Token", apiType: "token", spec: `description: ci, ttl: 3600`, facts: "ttl=3600000", from: "3600", to: "7200", becomes: "ttl=7200000"},
		{
			kind: "User", apiType: "user", spec: `username: ann, name: Ann, password: $one`,
			facts: "username=ann password=" + password, from: "$one", to: "$two", becomes: "password=" + otherPassword,
		},
	}
}

func v1Lives() []life {
	return []life{
		{
			kind: "AppV2", apiType: sim.StevePrefix + releaseType,
			spec:  `clusterId: $cluster, namespace: web, repoName: rancher-charts, chartName: web, chartVersion: 1.0.0, values: "a: 1\nb: {c: 2}"`,
			facts: "spec/chart/metadata/version=1.0.0 " + helmValues + "a=1 " + helmValues + "b/c=2",
			from:  `chartVersion: 1.0.0, values: "a: 1\nb: {c: 2}"`, to: "values: {b: {d: null}}",
			becomes: "spec/chart/metadata/version=1.0.0 " + helmValues + "a= " + helmValues + "b=map[d:<nil>]",
			tamper: func(s *site) {
				s.meddle(http.MethodPost, "$v1/"+repoType+"/rancher-charts?action=upgrade",
					`{"namespace":"web","charts":[{"chartName":"web","version":"1.0.0","releaseName":"it","values":{"e":1}}]}`)
			}, drift: "values",
		},
		{
			kind: "CatalogV2", apiType: sim.StevePrefix + repoType,
			spec: `clusterId: $cluster, enabled: true, url: "oci://a.test", insecure: true, caBundle: "$certificate", secretName: s, secretNamespace: n, exponentialBackoffMaxWait: 9`,
			facts: "spec/clientSecret/name=s spec/clientSecret/namespace=n spec/exponentialBackOffValues/maxWait=9 " +
				"spec/insecureSkipTLSVerify=true spec/url=oci://a.test",
			from: `url: "oci://a.test", insecure: true, caBundle: "$certificate", secretName: s, secretNamespace: n`, to: `gitRepo: "https://git.test/a", gitBranch: main`,
			becomes: "spec/gitRepo=https://git.test/a spec/url= spec/clientSecret= spec/caBundle=",
			tamper: func(s *site) {
				s.Rancher.Edit(sim.StevePrefix+repoType, s.cluster+"/it", func(o sim.Object) { o["spec"].(sim.Object)["enabled"] = false })
			}, drift: "enabled",
		},
		{
			kind: "ClusterProxyConfigV2", apiType: sim.StevePrefix + "management.cattle.io.clusterproxyconfig", since: "2.9", spec: `clusterId: $cluster, enabled: true`,
			facts: "id=$cluster/clusterproxyconfig enabled=true", from: "true", to: "false", becomes: "enabled=false",
			tamper: func(s *site) {
				s.patch("/v1/management.cattle.io.clusterproxyconfig/$cluster/clusterproxyconfig", `{"enabled":true}`)
			}, drift: "enabled",
		},
		{
			kind: "ClusterV2", apiType: sim.StevePrefix + provisioningType, since: "2.6",
			spec: `kubernetesVersion: v1.33.1+rke2r1, agentEnvVars: [{name: A, value: b}], rkeConfig: {machineGlobalConfig: "cni: calico\ndisable: [x]",
				registries: {mirrors: [{hostname: docker.io, endpoints: [m]}]}, etcd: {s3Config: {bucket: b, endpoint: e}, snapshotRetention: 5}}`,
			facts: "spec/rkeConfig/etcd/s3/bucket=b spec/rkeConfig/machineGlobalConfig/disable=[x] spec/rkeConfig/registries/mirrors/docker.io=map[endpoint:[m]]",
			from: `3.1+rke2r1, agentEnvVars: [{name: A, value: b}], rkeConfig: {machineGlobalConfig: "cni: calico\ndisable: [x]",
				registries: {mirrors: [{hostname: docker.io, endpoints: [m]}]}, etcd: {s3Config: {bucket: b, endpoint: e},`,
			to: "4.1+rke2r1, rkeConfig: {machineGlobalConfig: {cni: calico}, etcd: {",
			becomes: "spec/kubernetesVersion=v1.34.1+rke2r1 spec/agentEnvVars= spec/rkeConfig/registries= spec/rkeConfig/etcd=map[snapshotRetention:5] " +
				"spec/rkeConfig/machineGlobalConfig=map[cni:calico]",
			tamper: func(s *site) {
				s.patch("/v1/"+provisioningType+"/fleet-default/it", `{"spec":{"rkeConfig":{"etcd":null}}}`)
			}, drift: "rkeConfig.etcd.snapshotRetention",
		},
		{
			kind: "ConfigMapV2", apiType: sim.StevePrefix + "configmap", spec: `clusterId: $cluster, data: {a: old, b: "007"}, labels: {team: web}`,
			facts: "id=default/it data/b=007 metadata/labels/team=web", from: `old, b: "007"}, labels: {team: web}`, to: "new}", becomes: "data=map[a:new] metadata/labels/team=",
			tamper: func(s *site) { s.patch("$v1/configmap/default/it", `{"data":{"a":"new\n"}}`) }, drift: "data.a",
		},
		{
			kind: "MachineConfigV2", apiType: sim.StevePrefix + ec2ConfigType, since: "2.6",
			spec:  `name: it, amazonec2Config: {region: old, securityGroups: [a], monitoring: false, secretKey: $one}`,
			facts: "id=fleet-default/it securityGroup=[a] monitoring=false secretKey=" + password,
			from:  "old, securityGroups: [a], monitoring: false, secretKey: $one", to: "new", becomes: "region=new securityGroup= monitoring= secretKey=",
			tamper: func(s *site) { s.patch("/v1/"+ec2ConfigType+"/fleet-default/it", `{"region":"x"}`) }, drift: "amazonec2Config.region",
		},
		{
			kind: "SecretV2", apiType: sim.StevePrefix + "secret", spec: `clusterId: $cluster, type: example.com/key, data: {a: $one, b: $one}`,
			facts: "_type=example.com/key data/b=Zmlyc3Qtc2VjcmV0LXZhbHVl", from: "type: example.com/key, data: {a: $one, b: $one", to: "data: {a: $two",
			becomes: "_type=example.com/key data=map[a:c2Vjb25kLXNlY3JldC12YWx1ZQ==]",
			tamper:  func(s *site) { s.patch("$v1/secret/default/it", `{"stringData":{"a":"other"}}`) }, drift: "data.a",
		},
		{
			kind: "StorageClassV2", apiType: sim.StevePrefix + "storage.k8s.io.storageclass",
			spec:  `clusterId: $cluster, k8sProvisioner: ebs.csi.aws.com, parameters: {type: gp3}, reclaimPolicy: retain, mountOptions: [debug]`,
			facts: "provisioner=ebs.csi.aws.com parameters/type=gp3 reclaimPolicy=Retain mountOptions=[debug]",
			from:  "reclaimPolicy: retain, mountOptions: [debug]", to: "allowVolumeExpansion: true", becomes: "allowVolumeExpansion=true mountOptions= reclaimPolicy=Retain",
			tamper: func(s *site) { s.patch("$v1/storage.k8s.io.storageclass/it", `{"allowVolumeExpansion":false}`) }, drift: "allowVolumeExpansion",
		},
	}
}
