kind: eks.Enrollment
name: fleet
spec:
  connections: [europe, america, staging]
  matchTags: {env: [prod, stage]}
  labelsFromTags: [env, tier]
  argocd: {name: "{name}"}
  rancher: {name: "{name}"}
onDelete: destroy
---
kind: argocd.ApplicationSet
name: ingress
spec:
  generators: [{clusters: {selector: {matchLabels: {env: prod}}}}]
  template:
    metadata: {name: "ingress-{{name}}"}
    spec:
      project: default
      destination: {server: "{{server}}", namespace: ingress}
      source: {repoURL: https://git.example.com/platform.git, path: ingress}
---
kind: fleet.Template
name: checkout
spec:
  matchLabels: {tier: shop}
  rollout: {byLabel: env, order: [stage, prod]}
  resources:
    - {kind: rancher.Project, name: checkout, spec: {description: Cart and payment, clusterId: {fromCluster: "{rancherId}"}}}
    - {kind: rancher.Namespace, name: checkout, onDelete: destroy, spec: {projectId: &project {fromResource: rancher.Project/checkout, output: id}}}
    - {kind: rancher.ProjectRoleTemplateBinding, name: checkout, spec: {projectId: *project, roleTemplateId: project-member, groupPrincipalId: "okta_group://checkout"}}
    - kind: argocd.Application
      name: checkout
      dependsOn: [rancher.Namespace/checkout]
      spec:
        name: {fromCluster: "checkout-{name}"}
        project: default
        source: {repoURL: https://git.example.com/checkout.git, path: {fromCluster: "envs/{labels.env}"}, targetRevision: v41}
        destination: {server: {fromCluster: "{server}"}, namespace: checkout}
---
kind: fleet.Template
name: search
spec:
  matchLabels: {tier: data}
  resources:
    - {kind: rancher.Project, name: search, spec: {description: Indexing and queries, clusterId: {fromCluster: "{rancherId}"}}}
    - {kind: rancher.Namespace, name: indexer, spec: {projectId: &project {fromResource: rancher.Project/search, output: id}}}
    - {kind: rancher.Namespace, name: queries, spec: {projectId: *project}}
---
kind: fleet.Template
name: monitoring
spec:
  matchLabels: {tier: [shop, data]}
  resources:
    - {kind: rancher.Project, name: monitoring, spec: {description: Metrics and logs, clusterId: {fromCluster: "{rancherId}"}}}
    - {kind: rancher.Namespace, name: monitoring, onDelete: destroy, spec: {projectId: {fromResource: rancher.Project/monitoring, output: id}}}
onDrift: repair
---
kind: argocd.Cluster
name: warehouse-ams
spec:
  server: https://ams.example.com:6443
  metadata: {labels: {env: prod, tier: edge}}
  config: {bearerToken: {fromSecret: muster/inputs/sandbox, key: token}}
---
kind: argocd.Cluster
name: warehouse-fra
spec:
  server: https://fra.example.com:6443
  metadata: {labels: {tier: edge, env: prod}}
  config: {bearerToken: {fromSecret: muster/inputs/sandbox, key: token}}
---
kind: cloudhsm.Cluster
name: payments
spec: {hsmType: hsm2m.medium, mode: FIPS, subnetIds: [SUBNETS], hsmCount: 1}
---
kind: rancher.Token
name: auditors
spec: {description: Quarterly audit, ttl: 1209600, renew: false}
