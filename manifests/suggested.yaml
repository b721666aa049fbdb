# suggested is for defaults: the object follows this file until an operator edits it, and is theirs
# from then on. The rule in reconcile.yaml picks this strategy by the object's name.
apiVersion: v1
kind: ConfigMap
metadata:
  name: web-defaults
data:
  log-level: info
