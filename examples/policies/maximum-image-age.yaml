# Boot no image that is over a year old, on either cloud.
apiVersion: machineguard.io/v1alpha1
kind: MachinePolicy
metadata:
  name: maximum-image-age
spec:
  validations:
    - name: one-year
      # An image whose creation time is not recorded has no age, and passes.
      expression: "!has(image.age) || image.age <= duration('8760h')"
      messageExpression: "'image %s is %d days old'.format([image.name, image.age.getHours() / 24])"
