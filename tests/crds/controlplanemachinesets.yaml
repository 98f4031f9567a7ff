# A small stand-in for OpenShift's CRD: the template is not checked.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: controlplanemachinesets.machine.openshift.io
spec:
  group: machine.openshift.io
  names: {kind: ControlPlaneMachineSet, plural: controlplanemachinesets}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
        scale:
          specReplicasPath: .spec.replicas
          statusReplicasPath: .status.replicas
          labelSelectorPath: .status.labelSelector
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [replicas, selector, template]
              properties:
                replicas: {type: integer, format: int32, enum: [3, 5], default: 3}
                state: {type: string, enum: [Active, Inactive], default: Inactive}
                machineNamePrefix: {type: string}
                strategy:
                  type: object
                  default: {type: RollingUpdate}
                  x-kubernetes-preserve-unknown-fields: true
                selector: {type: object, x-kubernetes-preserve-unknown-fields: true}
                template: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
