# Policies as 0.1.0 stored them: its examples, and the one in its manual. Never update these.
apiVersion: machineguard.io/v1alpha1
kind: MachinePolicy
metadata:
  name: approved-image-owners
spec:
  onUnknown: Deny
  validations:
    - name: aws
      match: {platforms: [AWS]}
      expression: image.owner in ['111122223333']
      messageExpression: "'image %s is not from an approved account'.format([image.name])"
      field: ami.id
    - name: openstack
      match: {platforms: [OpenStack]}
      expression: image.owner in ['7c1d0e5a9b3f4c28a6e4d2f0b8c6a401']
      messageExpression: "'image %s is not from an approved project'.format([image.name])"
      field: image
---
apiVersion: machineguard.io/v1alpha1
kind: MachinePolicy
metadata:
  name: encrypted-volumes
spec:
  validations:
    - name: aws
      match: {platforms: [AWS]}
      expression: >-
        providerSpec.blockDevices.exists(device, !has(device.deviceName) && has(device.ebs)) &&
        providerSpec.blockDevices.all(device,
          !has(device.ebs) || device.ebs.?encrypted.orValue(false))
      message: list the root volume, and set ebs.encrypted to true on every volume
      field: blockDevices
    - name: openstack
      match: {platforms: [OpenStack]}
      expression: >-
        providerSpec.?rootVolume.volumeType.orValue('') in ['fast'] &&
        providerSpec.additionalBlockDevices.all(device,
          device.?storage.volume.type.orValue('') in ['fast'])
      message: boot from a volume, and give every volume the encrypted type "fast"
      field: rootVolume.volumeType
---
apiVersion: machineguard.io/v1alpha1
kind: MachinePolicy
metadata:
  name: maximum-image-age
spec:
  validations:
    - name: one-year
      expression: "!has(image.age) || image.age <= duration('8760h')"
      messageExpression: "'image %s is %d days old'.format([image.name, image.age.getHours() / 24])"
---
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
---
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
      expression: >-
        !has(providerSpec.spotMarketOptions) && providerSpec.?marketType.orValue('') != 'Spot'
      message: the control plane must not run on Spot instances
---
apiVersion: machineguard.io/v1alpha1
kind: MachinePolicy
metadata:
  name: required-tags
spec:
  match:
    roles: [Worker]
  validations:
    - name: aws
      match: {platforms: [AWS]}
      expression: >-
        ['team', 'cost-center'].all(name,
          providerSpec.tags.exists(tag, tag.name == name && tag.value != ''))
      message: add the tags team and cost-center
      field: tags
    - name: openstack
      match: {platforms: [OpenStack]}
      expression: >-
        ['team=', 'cost-center='].all(prefix,
          providerSpec.tags.exists(tag, tag.startsWith(prefix) && tag != prefix))
      message: add the tags team=NAME and cost-center=NUMBER
      field: tags
---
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
  defaults:
    aws:
      metadataServiceOptions: {authentication: Required}
      tags: [{name: cost-center, value: "1000"}]
    openstack:
      tags: [cost-center=1000]
---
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
---
apiVersion: machineguard.io/v1alpha1
kind: MachinePolicy
metadata:
  name: cost
spec:
  match:
    roles: [Worker]
  rules:
    - {id: aws-ami-not-found, action: Warn}
  validations:
    - name: vcpu-cap
      expression: flavor.vcpus * replicas <= 256
      messageExpression: "'%d vCPUs are over the cap of 256'.format([flavor.vcpus * replicas])"
  exceptions:
    - rule: vcpu-cap
      match: {names: [batch-*]}
      reason: the year-end run
      expires: "2030-01-15"
  defaults:
    aws:
      tags: [{name: cost-centre, value: "42"}]
---
# 0.1.0 took `contains` on a list, which is now refused.
apiVersion: machineguard.io/v1alpha1
kind: MachinePolicy
metadata:
  name: lenient
spec:
  validations:
    - name: barred
      expression: "![['barred']].exists(names, names.contains(object.metadata.name))"
