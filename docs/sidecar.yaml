# reconcile in a pod, applying the manifests that labelled ConfigMaps hold. watching.md explains it.
#
#   reconcile -f docs/sidecar.yaml -n NAMESPACE
apiVersion: v1
kind: ServiceAccount
metadata:
  name: reconcile
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: reconcile
rules:
# The source and the inventory.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, watch, create, patch]
# The kinds in the manifests. delete is for --prune.
- apiGroups: [""]
  resources: [services]
  verbs: [get, list, watch, create, patch, delete]
# Optional: Events for repairs and failures.
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
# --leader-elect. RBAC cannot narrow create to a name.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [reconcile-web]
  verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: reconcile
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reconcile}
subjects:
- {kind: ServiceAccount, name: reconcile}
---
# Whoever can write a ConfigMap with this label acts with the Role above.
apiVersion: v1
kind: ConfigMap
metadata:
  name: manifests
  labels: {manifests: web}
data:
  web.yaml: |
    apiVersion: v1
    kind: Service
    metadata: {name: web}
    spec:
      selector: {app: web}
      ports: [{name: http, port: 80}]
  db.yaml: |
    apiVersion: v1
    kind: Service
    metadata: {name: db}
    spec:
      selector: {app: db}
      ports: [{name: sql, port: 5432}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: reconcile
spec:
  replicas: 2
  selector:
    matchLabels: {app: reconcile}
  template:
    metadata:
      labels: {app: reconcile}
    spec:
      serviceAccountName: reconcile
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: reconcile
        image: registry.example.com/reconcile:dev  # build it from the Dockerfile
        args:
        - --watch
        - --configmap-selector=manifests=web
        - --name=web
        - --prune
        - --leader-elect
        - --listen=:8080
        - --log-format=json
        ports:
        - {name: http, containerPort: 8080}
        livenessProbe:
          httpGet: {path: /healthz, port: http}
        readinessProbe:
          httpGet: {path: /readyz, port: http}
        resources:
          requests: {cpu: 10m, memory: 64Mi}
          limits: {memory: 256Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
