# No Machine asks for a public address. A subnet that assigns them by default is not seen here.
apiVersion: machineguard.io/v1alpha1
kind: MachinePolicy
metadata:
  name: no-public-addresses
spec:
  validations:
    - name: aws
      match: {platforms: [AWS]}
      expression: "!providerSpec.?publicIp.orValue(false)"
      message: public addresses are not allowed
      field: publicIp
    - name: openstack
      match: {platforms: [OpenStack]}
      expression: "!has(providerSpec.floatingIP)"
      message: floating addresses are not allowed
      field: floatingIP
