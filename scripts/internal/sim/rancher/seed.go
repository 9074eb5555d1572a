package rancher

import (
	"maps"
	"strings"
)

// AdminID is the id of the user admin.
const AdminID = "user-k9d2f"

func (s *Server) seed() {
	s.seedSettings()
	s.seedRoles()
	s.seedDrivers()
	s.insert("user", AdminID, Object{
		"username": "admin", "name": "Default Admin", "password": s.options.BootstrapPassword, "mustChangePassword": s.options.Fresh,
		"principalIds": []any{"local://" + AdminID}, "labels": Object{"authz.management.cattle.io/bootstrapping": "admin-user"},
	})
	s.insert("globalRoleBinding", "globalrolebinding-admin", Object{
		"name": "globalrolebinding-admin", "globalRoleId": "admin", "userId": AdminID, "labels": Object{"authz.management.cattle.io/bootstrapping": "admin-user"},
	})
	if name, _, _ := strings.Cut(s.options.AdminToken, ":"); name != "" {
		token := Object{"isDerived": true}
		s.mint(name, AdminID, s.minutes("auth-token-max-ttl-minutes"), token)
		token["token"] = s.options.AdminToken
	}
	for id, typeID := range authProviders {
		if s.schemas(managementScope).types[typeID] != nil {
			s.insert("authConfig", id, Object{"name": id, "type": typeID, "enabled": false})
		}
	}
	s.insert("authConfig", "local", Object{"name": "local", "type": "localConfig", "enabled": true})

	local := s.insert("cluster", localCluster, Object{"name": localCluster, "internal": true})
	s.startCluster(local, AdminID)
	s.connect(local)
	s.addNamespace(localCluster, "fleet-default", "")
	if !s.legacy() {
		for _, level := range []string{"privileged", "restricted"} {
			defaults := Object{"enforce": level, "audit": level, "warn": level}
			s.insert("podSecurityAdmissionConfigurationTemplate", "rancher-"+level, Object{"name": "rancher-" + level, "configuration": Object{"defaults": defaults}})
		}
	}
}

func (s *Server) seedSettings() {
	defaults := map[string]string{
		"server-url": "", "server-version": "dev", "cacerts": "", "first-login": "true", "system-default-registry": "", "ui-pl": "rancher",
		"ui-default-landing": "vue", "ui-issues": "", "k8s-version": "", "kubeconfig-generate-token": "true", "auth-user-session-ttl-minutes": "960",
		"auth-user-info-max-age-seconds": "3600", "auth-user-info-resync-cron": "0 0 * * *", "engine-install-url": "https://releases.rancher.com/install-docker/20.10.sh",
	}
	features := map[string]bool{"istio-virtual-service-ui": true, "unsupported-storage-drivers": false, "fleet": true}
	if s.legacy() {
		maps.Copy(defaults, map[string]string{"telemetry-opt": "prompt", "auth-token-max-ttl-minutes": "0", "k8s-version": "v1.20.15-rancher2-2"})
	} else {
		maps.Copy(defaults, map[string]string{
			"agent-tls-mode": "strict", "auth-token-max-ttl-minutes": "129600", "kubeconfig-default-token-ttl-minutes": "43200",
			"password-min-length": "12", "crt-default-ttl-minutes": "43200",
		})
		maps.Copy(features, map[string]bool{"v3-public": true, "oidc-provider": false, "harvester": true, "continuous-delivery": true, "multi-cluster-management": true})
	}
	for name, value := range defaults {
		s.insert("setting", name, Object{"name": name, "default": value, "value": ""})
	}
	s.find("setting", "server-version").set(Object{"value": string(s.options.Version), "source": "env"})
	s.find("setting", "cacerts").set(Object{"value": strings.TrimSpace(string(s.options.CA))})
	if !s.options.Fresh {
		s.find("setting", "server-url").set(Object{"value": s.options.URL})
		s.find("setting", "first-login").set(Object{"value": "false"})
	}
	for name, on := range features {
		status := Object{"default": on, "dynamic": name != "fleet" && name != "oidc-provider"}
		if name == "multi-cluster-management" {
			status["lockedValue"] = true
		}
		s.insert("feature", name, Object{"name": name, "status": status})
	}
}

func (s *Server) seedRoles() {
	for context, roles := range map[string]map[string]string{
		"cluster": {
			"cluster-admin": "Kubernetes cluster-admin", "cluster-owner": "Cluster Owner", "cluster-member": "Cluster Member",
			"projects-create": "Create Projects", "projects-view": "View All Projects", "nodes-manage": "Manage Nodes",
			"nodes-view": "View Nodes", "storage-manage": "Manage Storage", "clusterroletemplatebindings-manage": "Manage Cluster Members",
			"clusterroletemplatebindings-view": "View Cluster Members", "clustercatalogs-manage": "Manage Cluster Catalogs", "clustercatalogs-view": "View Cluster Catalogs",
			"backups-manage": "Manage Cluster Backups", "navlinks-manage": "Manage Navlinks",
		},
		"project": {
			"admin": "Kubernetes admin", "edit": "Kubernetes edit", "view": "Kubernetes view",
			"project-owner": "Project Owner", "project-member": "Project Member", "read-only": "Read-only",
			"create-ns": "Create Namespaces", "workloads-manage": "Manage Workloads", "workloads-view": "View Workloads",
			"ingress-manage": "Manage Ingress", "ingress-view": "View Ingress", "services-manage": "Manage Services",
			"services-view": "View Services", "secrets-manage": "Manage Secrets", "secrets-view": "View Secrets",
			"configmaps-manage": "Manage Config Maps", "configmaps-view": "View Config Maps", "persistentvolumeclaims-manage": "Manage Volumes",
			"persistentvolumeclaims-view": "View Volumes", "serviceaccounts-manage": "Manage Service Accounts", "serviceaccounts-view": "View Service Accounts",
			"projectroletemplatebindings-manage": "Manage Project Members", "projectroletemplatebindings-view": "View Project Members", "project-monitoring-readonly": "Project Monitoring View Role",
			"monitoring-ui-view": "View Monitoring", "navlinks-view": "View Navlinks",
		},
		"": {
			"events-view": "View Events",
		},
	} {
		for id, name := range roles {
			s.insert("roleTemplate", id, Object{
				"name": name, "context": context, "builtin": true, "clusterCreatorDefault": id == "cluster-owner", "projectCreatorDefault": id == "project-owner",
			})
		}
	}
	for id, name := range map[string]string{
		"admin": "Admin", "user": "User", "user-base": "User Base", "clusters-create": "Create Clusters",
		"users-manage": "Manage Users", "settings-manage": "Manage Settings", "authn-manage": "Manage Authentication",
	} {
		s.insert("globalRole", id, Object{"name": name, "builtin": true, "newUserDefault": id == "user"})
	}
}

func (s *Server) seedDrivers() {
	add := func(typeID, builtInField, name string, active bool) {
		o := stateOf("inactive", "")
		if active {
			o = stateOf("active", "")
		}
		maps.Copy(o, Object{"name": name, "active": active, builtInField: true, "url": "local://", "addCloudCredential": name == "google"})
		s.insert(typeID, name, o)
	}
	for name, active := range map[string]bool{
		"amazonec2": true, "azure": true, "digitalocean": true, "linode": true, "vmwarevsphere": true,
		"harvester": !s.legacy(), "google": false, "nutanix": false, "openstack": false,
	} {
		add("nodeDriver", "builtin", name, active)
	}
	for _, name := range []string{"amazonelasticcontainerservice", "azurekubernetesservice", "googlekubernetesengine"} {
		add("kontainerDriver", "builtIn", name, true)
	}
}
