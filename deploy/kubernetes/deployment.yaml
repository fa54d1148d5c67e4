apiVersion: apps/v1
kind: Deployment
metadata:
  name: fleetdiff
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: fleetdiff}
  template:
    metadata:
      labels: {app.kubernetes.io/name: fleetdiff}
    spec:
      automountServiceAccountToken: false
      # Kubernetes would otherwise set variables of its own that begin with FLEETDIFF_.
      enableServiceLinks: false
      # The pause, then up to 25 s for requests and 25 s for background jobs.
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: fleetdiff}
      containers:
        - name: service
          image: fleetdiff
          command: [fleetdiff, serve, --host, 0.0.0.0, --port, "8000"]
          ports:
            - {name: http, containerPort: 8000}
          envFrom:
            - configMapRef: {name: fleetdiff-settings}
          env:
            - name: FLEETDIFF_CONFIG
              value: /etc/fleetdiff/fleetdiff.toml
            - name: FLEETDIFF_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: fleetdiff, key: database-url}
            - name: FLEETDIFF_ENCRYPTION_KEYS
              valueFrom:
                secretKeyRef: {name: fleetdiff, key: encryption-keys, optional: true}
          # A pod answers once it has migrated the database, or has waited for the pod that does.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
          lifecycle:
            # Load balancers go on sending for a moment after a pod is told to stop.
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/fleetdiff, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: fleetdiff-config}
        - name: tmp
          emptyDir: {sizeLimit: 256Mi}
