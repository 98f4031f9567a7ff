apiVersion: machine.openshift.io/v1beta1
kind: Machine
metadata:
  name: demo-x7k2p-worker-a
spec:
  providerSpec:
    value:
      apiVersion: machine.openshift.io/v1beta1
      kind: AWSMachineProviderConfig
      ami: {id: ami-0a1b2c3d4e5f60718}
      instanceType: m6i.xlarge
      placement: {region: us-east-1, availabilityZone: us-east-1a}
      subnet: {id: subnet-0aa11bb22cc33dd44}
      securityGroups: [{id: sg-0aa11bb22cc33dd44}]
      iamInstanceProfile: {id: demo-x7k2p-worker-profile}
