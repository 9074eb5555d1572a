package main

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/muster/muster/shared/encode"
)

type attributes = map[string]any

// object is one resource of a team. Teams have the same names for theirs, as instances of a module do.
type object struct {
	team       int
	sort, name string
	attributes attributes
}

// fleet gives teams of ten resources, which refer to each other and have three secrets.
func fleet(n int) (objects []object) {
	for team := 0; len(objects) < n; team++ {
		add := func(sort, name, id string, own attributes) {
			own["id"], own["name"], own["timeouts"] = id, fmt.Sprint(name, "-", team), nil
			own["labels"] = attributes{"cattle.io/creator": "norman", "team": fmt.Sprint(team)}
			own["annotations"] = attributes{"field.cattle.io/creatorId": "user-abcde", "lifecycle.cattle.io/create.mgmt-auth-controller": "true"}
			objects = append(objects, object{team, sort, name, own})
		}
		cluster, user, namespace := fmt.Sprint("c-", team), fmt.Sprint("u-", team), fmt.Sprint("web-", team)
		project := cluster + ":p-1"
		add("cluster", "edge", cluster, attributes{"driver": "imported", "kube_config": strings.Repeat("kubeconfig ", 200), "default_project_id": cluster + ":p-0"})
		add("user", "owner", user, attributes{"username": user, "password": fmt.Sprint("password-of-", team), "enabled": true})
		add("global_role_binding", "login", "grb-"+user, attributes{"global_role_id": "user-base", "user_id": user})
		add("project", "shop", project, attributes{"cluster_id": cluster, "description": "A project", "wait_for_cluster": false})
		add("project_role_template_binding", "owner", project+"-owner", attributes{"project_id": project, "role_template_id": "project-owner", "user_id": user})
		add("namespace", "web", namespace, attributes{"project_id": project, "resource_quota": []any{}})
		add("config_map_v2", "settings", cluster+"."+namespace+"/settings", attributes{"cluster_id": cluster, "namespace": namespace, "data": attributes{"conf": "colour = blue"}})
		add("secret_v2", "login", cluster+"."+namespace+"/login", attributes{"cluster_id": cluster, "namespace": namespace, "data": attributes{"token": fmt.Sprint("token-of-", team)}})
		add("catalog_v2", "charts", cluster+".charts", attributes{"cluster_id": cluster, "url": "https://charts.example.com", "enabled": true})
		add("app_v2", "web", cluster+"."+namespace+"/web", attributes{"cluster_id": cluster, "namespace": namespace, "repo_name": fmt.Sprint("charts-", team), "chart_name": "web",
			"values": fmt.Sprintf("replicas: 2\nimage: {repository: example.com/web, tag: v1}\ndatabase: {host: db, password: database-of-%d}\n", team)})
	}
	return objects[:n]
}

func terraformState(objects []object) any {
	var resources []attributes
	for _, o := range objects {
		resources = append(resources, attributes{
			"module": fmt.Sprintf(`module.team["t%d"]`, o.team), "mode": "managed", "type": "rancher2_" + o.sort, "name": o.name,
			"provider": `provider["registry.terraform.io/rancher/rancher2"]`, "instances": []attributes{{"attributes": o.attributes}},
		})
	}
	return attributes{"version": 4, "resources": resources}
}

var underscored = regexp.MustCompile(`_.`)

func camelCase(name string) string {
	return underscored.ReplaceAllStringFunc(name, func(pair string) string { return strings.ToUpper(pair[1:]) })
}

func pulumiStack(objects []object) any {
	var resources []attributes
	for i, o := range objects {
		parent := fmt.Sprint("urn:pulumi:prod::fleet::acme:index:Team::t", o.team)
		if i == 0 || objects[i-1].team != o.team {
			resources = append(resources, attributes{"urn": parent, "type": "acme:index:Team"})
		}
		properties := attributes{}
		for name, value := range o.attributes {
			if name == "password" || name == "kube_config" {
				value = attributes{"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270", "plaintext": string(encode.JSON(value))}
			}
			properties[camelCase(name)] = value
		}
		token := "rancher2:index/" + camelCase(o.sort) + ":" + camelCase("_"+o.sort)
		resources = append(resources, attributes{
			"urn": fmt.Sprintf("urn:pulumi:prod::fleet::acme:index:Team$%s::%s-%d", token, o.name, o.team), "custom": true, "type": token, "id": o.attributes["id"],
			"parent": parent, "dependencies": []any{resources[len(resources)-1]["urn"]}, "inputs": properties, "outputs": properties,
		})
	}
	return attributes{"version": 3, "deployment": attributes{"resources": resources}}
}

func writeState(path string, state any) (megabytes float64, err error) {
	text, err := json.MarshalIndent(state, "", "  ")
	if err != nil {
		return 0, err
	}
	return float64(len(text)) / (1 << 20), os.WriteFile(path, text, 0o600)
}
