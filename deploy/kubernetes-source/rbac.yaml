# All that fleetdiff needs to read a cluster. docs/how-to/kubernetes.md has the steps.
# The cluster's version takes no rule: every signed-in client may read it.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: fleetdiff
  namespace: fleetdiff
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetdiff-source
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fleetdiff-source
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: fleetdiff-source
subjects:
  - kind: ServiceAccount
    name: fleetdiff
    namespace: fleetdiff
