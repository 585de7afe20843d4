apiVersion: v1
kind: Service
metadata:
  name: kfanin
  labels: {app.kubernetes.io/name: kfanin}
spec:
  selector: {app.kubernetes.io/name: kfanin}
  ports:
    - {name: kafka, port: 19092, targetPort: kafka}
    - {name: admin, port: 9464, targetPort: admin}
