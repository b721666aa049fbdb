kind: Namespace
apiVersion: v1
metadata: {name: TENANT, labels: {team: TENANT}}
---
kind: ServiceAccount
apiVersion: v1
metadata: {namespace: TENANT, name: app}
---
kind: Role
apiVersion: rbac.authorization.k8s.io/v1
metadata: {namespace: TENANT, name: app}
rules:
- verbs: [get, list, watch]
  apiGroups: [""]
  resources: [configmaps, pods]
---
kind: RoleBinding
apiVersion: rbac.authorization.k8s.io/v1
metadata: {namespace: TENANT, name: app}
subjects: [{kind: ServiceAccount, namespace: TENANT, name: app}]
roleRef: {kind: Role, name: app, apiGroup: rbac.authorization.k8s.io}
---
kind: ConfigMap
apiVersion: v1
metadata: {namespace: TENANT, name: app}
data:
  app.properties: "tenant=TENANT\npool.size=16\ntimeout=30s\n"
  level: info
---
kind: Secret
apiVersion: v1
metadata: {namespace: TENANT, name: app}
stringData:
  password: not-a-secret-TENANT
---
kind: Service
apiVersion: v1
metadata: {namespace: TENANT, name: app}
spec:
  ports: [{port: 80, targetPort: 8080, name: http}]
  selector: {app: app}
---
kind: NetworkPolicy
apiVersion: networking.k8s.io/v1
metadata: {namespace: TENANT, name: app}
spec:
  ingress: [{from: [{podSelector: {}}]}]
  podSelector: {}
---
kind: PodDisruptionBudget
apiVersion: policy/v1
metadata: {namespace: TENANT, name: app}
spec:
  selector: {matchLabels: {app: app}}
  maxUnavailable: 1
---
kind: Deployment
apiVersion: apps/v1
metadata: {namespace: TENANT, name: app}
spec:
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app}}
    spec:
      containers:
      - name: app
        image: registry.example.com/app:1.0
        envFrom: [{configMapRef: {name: app}}]
        ports: [{containerPort: 8080}]
        readinessProbe: {httpGet: {port: 8080, path: /ready}}
        resources: {requests: {memory: 1024Mi, cpu: 1000m}}
      serviceAccountName: app
