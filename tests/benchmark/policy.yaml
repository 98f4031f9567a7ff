# Ten validations of the kinds that teams write. The benchmark's MachineSet passes them all.
apiVersion: machineguard.io/v1alpha1
kind: MachinePolicy
metadata:
  name: benchmark
spec:
  match:
    platforms: [AWS]
  validations:
    - name: encrypted
      expression: providerSpec.blockDevices.all(device, device.?ebs.encrypted.orValue(false))
    - name: volume-types
      expression: providerSpec.blockDevices.all(device, device.ebs.volumeType in ['gp3', 'io2'])
    - name: tags
      expression: >-
        ['department', 'budget'].all(name,
          providerSpec.tags.exists(tag, tag.name == name && tag.value != ''))
    - name: private
      expression: "!providerSpec.?publicIp.orValue(false)"
    - name: metadata-service
      expression: providerSpec.?metadataServiceOptions.authentication.orValue('') == 'Required'
    - name: instance-families
      expression: providerSpec.instanceType.matches('^[cmr][5-7]')
    - name: vcpu-cap
      expression: replicas * flavor.vcpus <= 64
    - name: no-gpus
      expression: flavor.gpus == 0
    - name: image-owner
      expression: image.owner != '000000000000'
    - name: tainted
      expression: object.spec.template.spec.taints.exists(taint, taint.effect == 'NoSchedule')
