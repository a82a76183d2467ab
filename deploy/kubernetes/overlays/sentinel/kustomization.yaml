# Gateways with a Redis of their own: a primary, two replicas and three Sentinels.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: fenceline
resources:
  - ../../base
  - ../../monitoring # Remove this where there is no Prometheus Operator.
  - redis.yaml
  - services.yaml
  - disruption-budget.yaml
  - network-policy.yaml
patches:
  - path: gateway.yaml
configMapGenerator:
  - name: fenceline-redis-scripts
    files:
      - scripts/common.sh
      - scripts/start-redis.sh
      - scripts/start-sentinel.sh
      - scripts/redis-ready.sh
      - scripts/hand-over.sh
images:
  - name: fenceline
    newName: registry.example.com/fenceline # Where you pushed the image.
    newTag: 0.3.0
  - name: redis
    newTag: 7.4-bookworm
