apiVersion: v1
kind: Service
metadata:
  name: fleetdiff
spec:
  selector: {app.kubernetes.io/name: fleetdiff}
  ports:
    - {name: http, port: 80, targetPort: http}
