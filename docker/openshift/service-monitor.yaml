apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: kfanin
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: kfanin}
  endpoints:
    - {port: admin, path: /metrics, interval: 30s}
