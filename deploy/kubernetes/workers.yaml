apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: craps-worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: craps-worker}
    spec:
      automountServiceAccountToken: false
      # A Service named "craps" would otherwise set CRAPS_PORT, which is one of our settings.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 15
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: craps-worker}
      containers:
        - name: worker
          image: craps-backend
          envFrom:
            - configMapRef: {name: craps-settings}
          env:
            - name: CRAPS_DB
              valueFrom: {secretKeyRef: {name: craps, key: CRAPS_DB}}
            - name: CRAPS_SEED_KEY
              valueFrom: {secretKeyRef: {name: craps, key: CRAPS_SEED_KEY}}
            - name: CRAPS_SIGNING_KEY
              valueFrom: {secretKeyRef: {name: craps, key: CRAPS_SIGNING_KEY}}
            - name: CRAPS_NATS_PASSWORD
              valueFrom: {secretKeyRef: {name: nats, key: NATS_BACKEND_PASSWORD}}
            - {name: CRAPS_NATS_USER, value: backend}
            - name: CRAPS_NATS
              value: nats://nats-0.nats:4222,nats://nats-1.nats:4222,nats://nats-2.nats:4222
            - {name: CRAPS_STREAM_REPLICAS, value: "3"}
            # Below NATS's max_file_store, at which the feed would stop.
            - {name: CRAPS_STREAM_MAX_BYTES, value: "10000000000"}
            - {name: CRAPS_DATA, value: /var/lib/craps/data}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /livez, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/craps}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
# Only for Prometheus to find the workers, the unready ones too. Commands arrive through NATS.
apiVersion: v1
kind: Service
metadata:
  name: worker
  labels: {app.kubernetes.io/name: craps-worker}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: craps-worker}
  ports:
    - {name: http, port: 8080}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: worker
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: craps-worker}
