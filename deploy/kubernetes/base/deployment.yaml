apiVersion: apps/v1
kind: Deployment
metadata:
  name: fenceline
spec:
  # The autoscaler keeps 3 to 10 replicas. A count here would undo its work at every apply.
  selector:
    matchLabels:
      app.kubernetes.io/name: fenceline
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  # Time for clients to find a new pod before an old one stops.
  minReadySeconds: 15
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fenceline
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Covers preStop (5 s), the drain (3 s) and the hand-over to the other gateways (up to 9 s).
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile:
          type: RuntimeDefault
      # Only the pods of one template count. The old ones are about to go, and would push new ones together.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: fenceline
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: fenceline
      containers:
        - name: gateway
          image: fenceline
          args:
            - serve
            - --listen=0.0.0.0:50051
            - --metrics-listen=0.0.0.0:9464
            - --tls-cert=/etc/fenceline/tls/tls.crt
            - --tls-key=/etc/fenceline/tls/tls.key
            # A pod that starts during a Redis outage stays unready, and doesn't crash in a loop.
            - --wait-for-redis
          env:
            - name: FENCELINE_AUTH_TOKEN
              valueFrom:
                secretKeyRef:
                  name: fenceline-tokens
                  key: auth-token
            - name: FENCELINE_ADMIN_TOKEN
              valueFrom:
                secretKeyRef:
                  name: fenceline-tokens
                  key: admin-token
            # Below the memory limit, so that Node collects garbage before the kernel kills it.
            - name: NODE_OPTIONS
              value: --max-old-space-size=768
            # These three are for `kubectl exec deploy/fenceline -- fenceline list`.
            - name: FENCELINE_ADDRESS
              value: localhost:50051
            - name: FENCELINE_CA
              value: /etc/fenceline/tls/ca.crt
            - name: FENCELINE_TOKEN
              value: $(FENCELINE_ADMIN_TOKEN)
          ports:
            - name: grpc
              containerPort: 50051
            - name: metrics
              containerPort: 9464
          startupProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 1
            failureThreshold: 60
          # Never /readyz: a restart would wipe the leases that the gateway replays when Redis is back.
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          # Never /readyz alone: a roll-out deletes unready pods, and their mirrors with them.
          readinessProbe:
            exec:
              command: [node, /etc/fenceline/probe/ready.mjs, fenceline-headless, "9464"]
            periodSeconds: 5
            timeoutSeconds: 10
            failureThreshold: 3
          lifecycle:
            # Keeps serving until every node has stopped sending new connections here.
            preStop:
              exec:
                command: [sleep, "5"]
          # The memory covers the default --max-leases and --max-waiters. There is no CPU limit:
          # a throttled gateway could miss the recovery window.
          resources:
            requests:
              cpu: 500m
              memory: 1Gi
            limits:
              memory: 1Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: tls
              mountPath: /etc/fenceline/tls
              readOnly: true
            - name: probe
              mountPath: /etc/fenceline/probe
              readOnly: true
      volumes:
        - name: probe
          configMap:
            name: fenceline-probe
        - name: tls
          secret:
            secretName: fenceline-tls
            defaultMode: 288 # 0440
