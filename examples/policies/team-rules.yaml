# A rule with an exception, a stricter built-in rule, and defaults for new workers.
apiVersion: machineguard.io/v1alpha1
kind: MachinePolicy
metadata:
  name: team-rules
spec:
  rules:
    - {id: aws-ami-deprecated, action: Deny}
  validations:
    - name: no-gpus
      expression: flavor.gpus == 0
      message: ask the platform team for GPUs
  exceptions:
    - rule: no-gpus
      match: {names: [training-*]}
      reason: model training, approved by the platform team
      expires: "2030-01-01"
  # Added where unset, and never to the control plane.
  defaults:
    aws:
      metadataServiceOptions: {authentication: Required}
      tags: [{name: cost-center, value: "1000"}]
    openstack:
      tags: [cost-center=1000]
