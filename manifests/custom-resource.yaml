# A CRD and a resource of it install in one run, in whatever order they are written.
apiVersion: example.reconcile.test/v1
kind: Greeting
metadata:
  name: hello
spec:
  text: Hello, cluster
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: greetings.example.reconcile.test
  annotations:
    reconcile/prune: "true"  # as for a Namespace
spec:
  group: example.reconcile.test
  scope: Namespaced
  names: {kind: Greeting, plural: greetings}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              text: {type: string}
