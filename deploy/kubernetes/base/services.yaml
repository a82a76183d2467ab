# Give clients this name. It resolves to every ready pod, so they can send one lock's waiters to one pod.
apiVersion: v1
kind: Service
metadata:
  name: fenceline-headless
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: fenceline
  ports:
    - name: grpc
      appProtocol: tls
      port: 50051
      targetPort: grpc
    - name: metrics
      port: 9464
      targetPort: metrics
---
# One address that balances connections, for clients that can't reach the pods' own addresses.
apiVersion: v1
kind: Service
metadata:
  name: fenceline
spec:
  selector:
    app.kubernetes.io/name: fenceline
  ports:
    - name: grpc
      appProtocol: tls
      port: 50051
      targetPort: grpc
