# A small stand-in for the Cloud Credential Operator's settings, without a schema.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: cloudcredentials.operator.openshift.io
spec:
  group: operator.openshift.io
  names: {kind: CloudCredential, plural: cloudcredentials}
  scope: Cluster
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
