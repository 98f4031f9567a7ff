# AWS can take a Spot instance back at any time, and with it an etcd member.
apiVersion: machineguard.io/v1alpha1
kind: MachinePolicy
metadata:
  name: no-spot-control-plane
spec:
  match:
    platforms: [AWS]
    roles: [ControlPlane]
  validations:
    - name: on-demand
      # Either field asks for Spot, the first even when it is empty.
      expression: >-
        !has(providerSpec.spotMarketOptions) && providerSpec.?marketType.orValue('') != 'Spot'
      message: the control plane must not run on Spot instances
