# Every worker says which team owns it and who pays for it.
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
      # A Nova tag is one string.
      expression: >-
        ['team=', 'cost-center='].all(prefix,
          providerSpec.tags.exists(tag, tag.startsWith(prefix) && tag != prefix))
      message: add the tags team=NAME and cost-center=NUMBER
      field: tags
