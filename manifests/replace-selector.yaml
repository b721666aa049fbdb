# replace-selector is the strategy of a Service: the selector is exactly this one, while a port or a
# type that someone else has set is left to them.
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  selector: {app: web}
  ports:
  - {name: http, port: 80}
