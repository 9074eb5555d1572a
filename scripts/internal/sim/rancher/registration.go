package rancher

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"text/template"
)

const defaultToken = "default-token"

func (s *Server) registrationKind() *kind {
	return &kind{
		named: true, prefix: "crt-", namespace: inCluster,
		stored: func(_ *call, r *record, old Object) {
			if old == nil {
				s.soon(r, func() { r.set(Object{"token": randomName(54)}) })
			}
		},
		show: s.showRegistration,
		missed: func(id string) {
			clusterID, name, _ := strings.Cut(id, ":")
			if s.switches.RaceDefaultToken && name == defaultToken && s.object("cluster", clusterID)["conditions"] != nil {
				s.addDefaultToken(clusterID)
			}
		},
	}
}

func (s *Server) addDefaultToken(clusterID string) {
	s.insert("clusterRegistrationToken", clusterID+":"+defaultToken, Object{"name": defaultToken, "clusterId": clusterID, "token": randomName(54)})
}

func (s *Server) showRegistration(_ *call, shown Object) {
	token, server := text(shown, "token"), s.setting("server-url")
	if token == "" || server == "" || spend(&s.switches.EmptyManifestReads) {
		return
	}
	if spend(&s.switches.PlaceholderManifestReads) {
		token = "{token}"
	}
	url := fmt.Sprintf("%s/v3/import/%s_%s.yaml", server, token, shown["clusterId"])
	join := fmt.Sprintf("rancher/rancher-agent:%s --server %s --token %s", s.options.Version, server, token)
	shown["manifestUrl"] = url
	shown["command"] = "kubectl apply -f " + url
	shown["insecureCommand"] = "curl --insecure -sfL " + url + " | kubectl apply -f -"
	shown["nodeCommand"] = "sudo docker run -d --privileged --restart=unless-stopped --net=host " + join
	if !s.legacy() {
		shown["insecureNodeCommand"] = "curl --insecure -fL " + server + "/system-agent-install.sh | sudo sh -s - --server " + server + " --token " + token
	}
	shown["windowsNodeCommand"] = `PowerShell -NoLogo -NonInteractive -Command "& {docker run ` + join + ` | iex}"`
}

//go:embed agent.yaml.tmpl
var agentManifest string

var agentTemplate = template.Must(template.New("agent").Funcs(template.FuncMap{"base64": encodeBase64}).Parse(agentManifest))

func encodeBase64(plain string) string { return base64.StdEncoding.EncodeToString([]byte(plain)) }

type agent struct {
	Server, Token, Secret, Image string
	Env                          [][2]string
}

func (s *Server) manifest(file string) reply {
	token, clusterID, _ := strings.Cut(strings.TrimSuffix(file, ".yaml"), "_")
	registrations := s.all("clusterRegistrationToken").where("clusterId", clusterID)
	if token == "" || !slices.ContainsFunc(registrations, func(r *record) bool { return r.Object["token"] == token }) {
		return reply{http.StatusBadRequest, "invalid cluster registration token"}
	}
	cluster, server := s.object("cluster", clusterID), s.setting("server-url")
	var checksum string
	if ca := s.setting("cacerts"); ca != "" {
		checksum = fmt.Sprintf("%x", sha256.Sum256([]byte(strings.TrimSuffix(ca, "\n")+"\n")))
	}
	a := agent{
		Server: server, Token: token, Image: "rancher/rancher-agent:" + string(s.options.Version),
		Secret: fmt.Sprintf("cattle-credentials-%.5x", sha256.Sum256([]byte(server+token))),
		Env:    [][2]string{{"CATTLE_SERVER", server}, {"CATTLE_CA_CHECKSUM", checksum}, {"CATTLE_CLUSTER", "true"}, {"CATTLE_K8S_MANAGED", "true"}},
	}
	if !s.legacy() {
		a.Env = append(a.Env, [2]string{"STRICT_VERIFY", fmt.Sprint(s.strictAgent(cluster))})
	}
	for _, item := range items(cluster, "agentEnvVars") {
		if variable, _ := item.(Object); variable["name"] != "STRICT_VERIFY" {
			a.Env = append(a.Env, [2]string{text(variable, "name"), text(variable, "value")})
		}
	}
	var manifest strings.Builder
	if err := agentTemplate.Execute(&manifest, a); err != nil {
		return reply{http.StatusInternalServerError, err.Error()}
	}
	return reply{http.StatusOK, manifest.String()}
}
