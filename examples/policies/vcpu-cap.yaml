# At most 64 vCPUs in one MachineSet, on either cloud. A set over the cap can still scale down.
apiVersion: machineguard.io/v1alpha1
kind: MachinePolicy
metadata:
  name: vcpu-cap
spec:
  match:
    kinds: [MachineSet]
  validations:
    - name: per-set
      expression: replicas * flavor.vcpus <= 64
      messageExpression: >-
        '%d Machines of %s have %d vCPUs; the cap is 64'.format(
          [replicas, flavor.name, replicas * flavor.vcpus])
