kind: argocd.Cluster
name: aks
spec:
  server: https://aks.example.com
  config:
    execProviderConfig:
      command: argocd-k8s-auth
      args: [azure]
      apiVersion: client.authentication.k8s.io/v1beta1
      env: {AZURE_CLIENT_SECRET: made-up-value, AWS_SECRET_ACCESS_KEY: made-up-too}
