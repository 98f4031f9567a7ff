# Every volume is encrypted, the root volume included.
apiVersion: machineguard.io/v1alpha1
kind: MachinePolicy
metadata:
  name: encrypted-volumes
spec:
  validations:
    - name: aws
      match: {platforms: [AWS]}
      # The entry without a deviceName is the root volume.
      expression: >-
        providerSpec.blockDevices.exists(device, !has(device.deviceName) && has(device.ebs)) &&
        providerSpec.blockDevices.all(device,
          !has(device.ebs) || device.ebs.?encrypted.orValue(false))
      message: list the root volume, and set ebs.encrypted to true on every volume
      field: blockDevices
    - name: openstack
      match: {platforms: [OpenStack]}
      # Cinder encrypts by volume type. Name your encrypted types in both lists.
      expression: >-
        providerSpec.?rootVolume.volumeType.orValue('') in ['fast'] &&
        providerSpec.additionalBlockDevices.all(device,
          device.?storage.volume.type.orValue('') in ['fast'])
      message: boot from a volume, and give every volume the encrypted type "fast"
      field: rootVolume.volumeType
