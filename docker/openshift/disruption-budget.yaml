apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: kfanin
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: kfanin}
