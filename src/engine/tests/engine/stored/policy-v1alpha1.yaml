# Every key of v1alpha1, as the API server returns it. Clusters hold such objects: do not edit.
apiVersion: machineguard.io/v1alpha1
kind: MachinePolicy
metadata:
  creationTimestamp: "2025-01-01T00:00:00Z"
  generation: 2
  name: cost
  resourceVersion: "4711"
  uid: 0b6c1f52-3d7e-4a89-9c10-5e2f8a7d4b03
spec:
  controllers: [system:serviceaccount:gitops:*]
  defaults:
    aws:
      tags: [{name: cost-centre, value: "42"}]
    openstack:
      tags: [cost-centre=42]
  exceptions:
    - expires: "2999-01-15"
      match: {names: [batch-*]}
      reason: the year-end run
      rule: vcpu-cap
    - expires: "2025-01-15T12:00:00Z"
      reason: expired
      rule: cost/vcpu-cap
  match:
    kinds: [Machine, MachineSet, ControlPlaneMachineSet]
    namespaces: [openshift-machine-api]
    platforms: [AWS, OpenStack]
    roles: [Worker, ControlPlane]
    selector:
      matchExpressions: [{key: team, operator: NotIn, values: [research]}]
      matchLabels: {machine.openshift.io/cluster-api-cluster: demo-x7k2p}
  onUnknown: Deny
  rules:
    - {action: Warn, id: aws-key-pair-not-found}
    - {action: Audit, id: aws-ami-deprecated}
    # An unquoted Off is stored so.
    - {action: false, id: provider-spec-unknown-key}
  validations:
    - action: Deny
      expression: flavor.vcpus * replicas <= 16
      field: instanceType
      match: {platforms: [AWS]}
      message: too many vCPUs
      messageExpression: "'%d vCPUs'.format([flavor.vcpus * replicas])"
      name: vcpu-cap
status:
  conditions:
    - lastTransitionTime: "2025-01-01T00:00:01Z"
      message: ""
      observedGeneration: 2
      reason: Valid
      status: "True"
      type: Valid
