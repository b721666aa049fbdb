# replace-webhooks is the strategy of webhook configurations: the list holds exactly these entries,
# while a caBundle that a controller injects is left alone.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: reconcile-example
webhooks:
- name: greetings.example.com  # it has no rules, so the cluster never calls it
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Ignore
  clientConfig:
    service: {namespace: reconcile-example, name: web}
