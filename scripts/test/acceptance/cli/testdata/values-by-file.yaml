kind: rancher.ClusterV2
name: by-file
spec:
  kubernetesVersion: v1.33.1+rke2r1
  rkeConfig:
    chartValues: {fromFile: values.txt}
---
kind: rancher.ClusterV2
name: by-text
spec:
  kubernetesVersion: v1.33.1+rke2r1
  rkeConfig:
    chartValues: |
      demo: {enabled: no, fileMode: 0644}
