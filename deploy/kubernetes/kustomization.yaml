# The service, for a Postgres that you already run. docs/how-to/operations.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: fleetdiff
resources:
  - deployment.yaml
  - service.yaml
  - disruption-budget.yaml
images:
  - name: fleetdiff
    newName: registry.example.com/fleetdiff
    newTag: 0.2.0
# Their names get a hash of their content, so that a change replaces the pods.
configMapGenerator:
  - name: fleetdiff-settings
    literals:
      - FLEETDIFF_PUBLIC_URL=https://fleetdiff.example.com
  - name: fleetdiff-config
    files:
      - fleetdiff.toml
