apiVersion: apps/v1
kind: Deployment
metadata:
  name: kfanin
  labels: {app.kubernetes.io/name: kfanin}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: kfanin}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kfanin}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      # No runAsUser: OpenShift picks one from the project's range.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: kfanin}
      containers:
        - name: kfanin
          image: kfanin
          ports:
            - {name: kafka, containerPort: 19092}
            - {name: admin, containerPort: 9464}
          # The table reads these as ${NAME}.
          envFrom:
            - secretRef: {name: kfanin-env, optional: true}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 10
            timeoutSeconds: 3
            failureThreshold: 6
          # SIGTERM closes the ports, so the router must first stop sending connections here.
          lifecycle:
            preStop:
              exec:
                command: [sleep, "10"]
          resources:
            requests: {cpu: 250m, memory: 128Mi}
            limits: {memory: 768Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          # Whole volumes: a file mounted by subPath never changes.
          volumeMounts:
            - {name: table, mountPath: /etc/kfanin, readOnly: true}
            - {name: tls, mountPath: /etc/kfanin-tls, readOnly: true}
      volumes:
        - name: table
          configMap: {name: kfanin}
        - name: tls
          secret: {secretName: kfanin-tls}
