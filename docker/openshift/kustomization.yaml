# docs/install.md lists what to change for your cluster.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - deployment.yaml
  - disruption-budget.yaml
  - service.yaml
  - passthrough.yaml
  - service-monitor.yaml

images:
  - {name: kfanin, newName: registry.example.com/kafka/kfanin, newTag: 0.1.0}

configMapGenerator:
  - name: kfanin
    files: [routes.yaml]
# With a fixed name, a new table reaches the running pods, which reload it and drop no connection.
generatorOptions:
  disableNameSuffixHash: true
