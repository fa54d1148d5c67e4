apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: fleetdiff
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: fleetdiff}
