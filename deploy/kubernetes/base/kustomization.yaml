# The gateways, without a Redis: apply one of the overlays.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - services.yaml
  - disruption-budget.yaml
  - autoscaler.yaml
  - network-policy.yaml
configMapGenerator:
  - name: fenceline-probe
    files: [ready.mjs]
    # One name for every version, so that pruning never takes it from the old pods of a stalled roll-out.
    options:
      disableNameSuffixHash: true
labels:
  - pairs:
      app.kubernetes.io/name: fenceline
