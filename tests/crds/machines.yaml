# A small stand-in for OpenShift's CRD. As there, the providerSpec has no schema.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: machines.machine.openshift.io
spec:
  group: machine.openshift.io
  names: {kind: Machine, plural: machines}
  scope: Namespaced
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                metadata:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    labels: {type: object, additionalProperties: {type: string}}
                    annotations: {type: object, additionalProperties: {type: string}}
                lifecycleHooks: {type: object, x-kubernetes-preserve-unknown-fields: true}
                taints:
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                providerID: {type: string}
                providerSpec:
                  type: object
                  properties:
                    value: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
