# Boot only images from owners that you trust: an AWS account, or an OpenStack project's id.
apiVersion: machineguard.io/v1alpha1
kind: MachinePolicy
metadata:
  name: approved-image-owners
spec:
  # Without this, an image is admitted with a warning while the cloud does not answer.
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
