# Gateways on a Redis that you already run.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: fenceline
resources:
  - ../../base
  - ../../monitoring # Remove this where there is no Prometheus Operator.
  - network-policy.yaml
patches:
  - path: gateway.yaml
images:
  - name: fenceline
    newName: registry.example.com/fenceline # Where you pushed the image.
    newTag: 0.3.0
