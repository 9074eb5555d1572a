package migrate

import (
	"strings"
	"sync"
)

// providerDefaults lists what a provider or a server puts in an attribute that nobody set, where that is
// not empty, false or 0. A state does not tell these from what was asked for. Each key is a
// kind, a block or * for any.
var providerDefaults = map[string]string{
	"*":                       "fleetNamespace=fleet-default revisionHistoryLimit=10",
	"AppV2":                   "wait=true",
	"AuthConfigAzureAd":       "endpoint=https://login.microsoftonline.com/",
	"AuthConfigFreeIpa":       ldapDefaults,
	"AuthConfigGithub":        "hostname=github.com tls=true",
	"AuthConfigGithubApp":     "hostname=github.com tls=true",
	"AuthConfigOpenLdap":      ldapDefaults,
	"CatalogV2":               "enabled=true",
	"Cluster":                 "dockerRootDir=/var/lib/docker fleetWorkspaceName=fleet-default",
	"Repository":              "type=git",
	"RepositoryCredentials":   "type=git",
	"SecretV2":                "type=Opaque",
	"StorageClassV2":          "reclaimPolicy=Delete volumeBindingMode=Immediate",
	"User":                    "enabled=true",
	"machinePools":            "machineOs=linux",
	"defaults":                "audit=privileged enforce=privileged warn=privileged auditVersion=latest enforceVersion=latest warnVersion=latest",
	"vsphereCredentialConfig": "vcenterPort=443",
	"nutanixCredentialConfig": "port=9440",
	"amazonec2Config":         "blockDurationMinutes=0 instanceType=t3a.medium retries=5 rootSize=16 spotPrice=0.50 sshUser=ubuntu volumeType=gp2 ipv6AddressCount=0",
	"digitaloceanConfig":      "image=ubuntu-22-04-x64 region=nyc3 size=s-1vcpu-1gb sshPort=22 sshUser=root",
	"harvesterConfig":         "cpuCount=2 memorySize=4 diskSize=0",
	"linodeConfig":            "dockerPort=2376 image=linode/ubuntu18.04 instanceType=g6-standard-4 region=us-east sshPort=22 swapSize=512",
	"nutanixConfig":           "port=9440 vmMem=2048 vmCpus=2 vmCores=1 vmImageSize=0 diskSize=0 bootType=legacy timeout=300",
	"openstackConfig":         "activeTimeout=200 ipVersion=4 sshPort=22 sshUser=root",
	"ActiveDirectory": "connectionTimeout=5000 port=389 userDisabledBitMask=2 groupDnAttribute=distinguishedName groupMemberMappingAttribute=member " +
		"groupMemberUserAttribute=distinguishedName groupNameAttribute=name groupObjectClass=group groupSearchAttribute=sAMAccountName " +
		"userEnabledAttribute=userAccountControl userLoginAttribute=sAMAccountName userNameAttribute=name userObjectClass=person userSearchAttribute=sAMAccountName|sn|givenName",
	"azureConfig": "availabilitySet=docker-machine diskSize=30 dockerPort=2376 environment=AzurePublicCloud faultDomainCount=3 " +
		"image=canonical:UbuntuServer:18.04-LTS:latest location=westus nsg=docker-machine-nsg resourceGroup=docker-machine size=Standard_D2_v2 " +
		"sshUser=docker-user storageType=Standard_LRS subnet=docker-machine subnetPrefix=192.168.0.0/16 updateDomainCount=5 vnet=docker-machine-vnet",
	"vsphereConfig": "boot2dockerUrl=https://releases.rancher.com/os/latest/rancheros-vmware.iso os=linux cpuCount=2 diskSize=20480 memorySize=2048 " +
		"sshPassword=tcuser sshPort=22 sshUser=docker sshUserGroup=staff vcenterPort=443",
}

const ldapDefaults = "connectionTimeout=5000 port=389 groupDnAttribute=entryDN groupMemberMappingAttribute=member groupMemberUserAttribute=entryDN " +
	"groupNameAttribute=cn groupObjectClass=groupOfNames groupSearchAttribute=cn userLoginAttribute=uid userMemberAttribute=memberOf " +
	"userNameAttribute=cn userObjectClass=inetOrgPerson userSearchAttribute=uid|sn|givenName"

// meaningfulZeros lists the optional properties without such a default in which false or 0 says something.
var meaningfulZeros = map[string]string{
	"NodeDriver":               "active",
	"ClusterDriver":            "active",
	"machinePools":             "quantity",
	"nodeGroups":               "desiredSize minSize maxSize",
	"nodePools":                "count",
	"controlPlaneDrainOptions": "enabled ignoreDaemonSets",
	"workerDrainOptions":       "enabled ignoreDaemonSets",
	"orphanedResources":        "warn",
	"steps":                    "maxUpdate",
}

// usual gives a property's default by its parent and its name, or no text for one whose zero counts.
var usual = sync.OnceValue(func() map[[2]string]string {
	all := map[[2]string]string{}
	for _, table := range []map[string]string{providerDefaults, meaningfulZeros} {
		for parent, line := range table {
			for pair := range strings.FieldsSeq(line) {
				name, value, _ := strings.Cut(pair, "=")
				all[[2]string{parent, name}] = value
			}
		}
	}
	return all
})

// defaultOf is known for each property in which false or 0 says something.
func defaultOf(parent, name string) (value string, known bool) {
	if value, known = usual()[[2]string{parent, name}]; !known {
		value, known = usual()[[2]string{"*", name}]
	}
	return value, known || name == "enabled" && (strings.HasPrefix(parent, "AuthConfig") || parent == "ActiveDirectory")
}
