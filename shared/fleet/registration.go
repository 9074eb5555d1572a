package fleet

import (
	"cmp"
	"encoding/base64"
	"encoding/pem"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/muster/muster/shared/argocd"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/kube"
	"github.com/muster/muster/shared/resource"
)

// The kinds of an enrollment's members.
const (
	ArgoCDCluster  = "argocd.Cluster"
	RancherCluster = "rancher.Cluster"
)

// EKSClusterKey is the annotation that holds the ARN of a registration's EKS cluster.
const EKSClusterKey = "muster.dev/eks-cluster"

// Naming is what an enrollment says of each cluster, in Argo CD or in Rancher. Each value is a pattern.
type Naming struct {
	Name        string            `json:"name,omitempty" doc:"A pattern for the cluster's name there, such as {name}. Default: the name of its address."`
	Labels      map[string]string `json:"labels,omitempty" doc:"Labels, each a pattern such as {tags.env}."`
	Annotations map[string]string `json:"annotations,omitempty" doc:"Annotations, each a pattern."`
}

// ArgoCD is an enrollment's argocd block.
type ArgoCD struct {
	Connection string `json:"connection,omitempty" doc:"The Argo CD connection. Default: default."`
	Project    string `json:"project,omitempty" doc:"The project that the clusters belong to."`
	Naming
	Namespaces       []string `json:"namespaces,omitzero" selector:"true" doc:"The only namespaces that Argo CD manages. Default: all."`
	ClusterResources *bool    `json:"clusterResources,omitempty" doc:"With namespaces: manage cluster-wide objects too."`
	Shard            *int64   `json:"shard,omitempty" doc:"The application controller shard that handles the clusters."`
	RotateAfterDays  *int     `json:"rotateAfterDays,omitempty" doc:"Replace Argo CD's token for each cluster at this age; 0 is never. Default: 90."`
}

// Spec is that of a member, once the naming has been filled in.
func (a ArgoCD) Spec(filled Naming, access kube.Access) argocd.Spec {
	spec := argocd.Spec{
		Name: filled.Name, Metadata: argocd.Metadata{Labels: filled.Labels, Annotations: filled.Annotations}, Access: &access,
		Namespaces: a.Namespaces, ClusterResources: a.ClusterResources, Shard: a.Shard, RotateAfterDays: a.RotateAfterDays,
	}
	if a.Project != "" {
		spec.Project = &a.Project
	}
	return spec
}

// Check refuses what Argo CD would refuse of every cluster.
func (a ArgoCD) Check(available []string, access kube.Access) resource.Problems {
	const block = "spec.argocd"
	sample, problems := a.Sample(block, available)
	if len(problems) > 0 {
		return problems
	}
	kinds := argocd.Kinds()
	kind := kinds[slices.IndexFunc(kinds, func(k resource.Kind) bool { return k.Name == ArgoCDCluster })]
	problems = resource.ProblemsOf(kind.Check(resource.Document{Kind: ArgoCDCluster, Name: "x", Spec: encode.JSON(a.Spec(sample, access))}))
	for i, p := range problems {
		problems[i].Field = block + strings.TrimPrefix(strings.TrimPrefix(p.Field, "spec"), ".metadata")
	}
	return problems
}

// Fill starts from what the enrollment writes of itself. An annotation keeps its text whole, and
// a value is made to fit a label: otherwise one tag such as "Data Platform" would keep a cluster out.
func (n Naming) Fill(facts Facts, base Naming, fitName func(string) string) (Naming, error) {
	filled := Naming{Labels: map[string]string{}, Annotations: map[string]string{}}
	maps.Copy(filled.Labels, base.Labels)
	maps.Copy(filled.Annotations, base.Annotations)
	var err, next error
	filled.Name, err = facts.Fill(n.Name, fitName)
	for _, key := range slices.Sorted(maps.Keys(n.Labels)) {
		text, next := facts.Fill(n.Labels[key], LabelText)
		filled.Labels[key], err = LabelText(text), cmp.Or(err, next)
	}
	for _, key := range slices.Sorted(maps.Keys(n.Annotations)) {
		filled.Annotations[key], next = facts.Fill(n.Annotations[key], nil)
		err = cmp.Or(err, next)
	}
	return filled, err
}

// Sample checks the patterns of a block, and gives what they might become.
func (n Naming) Sample(block string, available []string) (sample Naming, problems resource.Problems) {
	refuse := func(field, cause string) {
		problems = append(problems, resource.Problem{Field: block + "." + field, Cause: cause})
	}
	fill := func(field, pattern string) string {
		text, err := Sample(pattern, available)
		if err != nil {
			refuse(field, err.Error())
		}
		return text
	}
	sample = Naming{Name: fill("name", n.Name), Labels: map[string]string{}, Annotations: map[string]string{}}
	if len(problems) == 0 && n.Name != "" && sample.Name == n.Name {
		refuse("name", "would be the same for every cluster; put a placeholder such as {name} in it")
	}
	for _, key := range slices.Sorted(maps.Keys(n.Labels)) {
		before := len(problems)
		sample.Labels[key] = fill("labels."+key, n.Labels[key])
		if wrong := slices.Concat(validation.IsQualifiedName(key), validation.IsValidLabelValue(sample.Labels[key])); len(wrong) > 0 && len(problems) == before {
			refuse("labels."+key, "Kubernetes would refuse this label: "+wrong[0])
		}
	}
	for _, key := range slices.Sorted(maps.Keys(n.Annotations)) {
		sample.Annotations[key] = fill("annotations."+key, n.Annotations[key])
		if wrong := validation.IsQualifiedName(strings.ToLower(key)); len(wrong) > 0 {
			refuse("annotations."+key, "Kubernetes would refuse this annotation: "+wrong[0])
		} else if strings.HasPrefix(strings.ToLower(key), "muster.dev/") {
			refuse("annotations."+key, "Muster keeps such annotations for itself; remove it")
		}
	}
	return sample, problems
}

var (
	notInLabel = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[^A-Za-z0-9._-]+`) })
	notInName  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[^a-z0-9]`) })
)

// LabelText fits any text into a label, which takes far less.
func LabelText(text string) string {
	text = strings.Trim(notInLabel().ReplaceAllString(text, "-"), "._-")
	return strings.Trim(text[:min(len(text), validation.LabelValueMaxLength)], "._-")
}

// DNSText is text as a DNS label could hold it, which Rancher's names must be.
func DNSText(text string) string { return notInName().ReplaceAllString(strings.ToLower(text), "-") }

// NameOf joins the parts of a registration's name. A hash stands in for whatever had to be
// changed or cut. Stored members are found by these names, so it must never change.
func NameOf(parts ...string) string {
	name := strings.Join(parts, "-")
	if len(validation.IsDNS1123Label(name)) == 0 {
		return name
	}
	name = DNSText(name)
	hash := "-" + encode.Digest(strings.Join(parts, "/"))[:10]
	return strings.TrimLeft(strings.TrimRight(name[:min(len(name), validation.DNS1123LabelMaxLength-len(hash))], "-")+hash, "-")
}

// Authorities gives a digest of each certificate in base64 of PEM. A cluster's CA is its own, so it tells one cluster from another.
func Authorities(encoded string) (digests []string) {
	text, _ := base64.StdEncoding.DecodeString(encoded) // what is not base64 holds no certificate
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		digests = append(digests, encode.Digest(string(block.Bytes)))
	}
	return digests
}
