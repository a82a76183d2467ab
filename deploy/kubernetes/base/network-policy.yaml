# Each overlay adds the way out to its Redis.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: fenceline
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: fenceline
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector: {}
          podSelector:
            matchLabels:
              fenceline-client: "true"
      ports:
        - port: 50051
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
        - &gateways
          podSelector:
            matchLabels:
              app.kubernetes.io/name: fenceline
      ports:
        - port: 9464
  egress:
    # The readiness probe asks the other gateways.
    - to: [*gateways]
      ports:
        - port: 9464
    # DNS, to any address: a node-local cache is no pod that a selector could name.
    - ports:
        - port: 53
          protocol: UDP
        - port: 53
          protocol: TCP
