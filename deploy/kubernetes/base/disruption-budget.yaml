apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: fenceline
spec:
  # While Redis is away, an evicted pod's successor doesn't become ready. So the other mirrors stay.
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: fenceline
