# Workers that EC2 would refuse to launch, for two reasons.
#   machineguard check --inventory examples/inventory.yaml examples/aws-bad.yaml
apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata:
  name: demo-x7k2p-batch-us-east-1a
  namespace: openshift-machine-api
spec:
  replicas: 2
  selector:
    matchLabels:
      machine.openshift.io/cluster-api-cluster: demo-x7k2p
      machine.openshift.io/cluster-api-machineset: demo-x7k2p-batch-us-east-1a
  template:
    metadata:
      labels:
        machine.openshift.io/cluster-api-cluster: demo-x7k2p
        machine.openshift.io/cluster-api-machineset: demo-x7k2p-batch-us-east-1a
        machine.openshift.io/cluster-api-machine-role: worker
        machine.openshift.io/cluster-api-machine-type: worker
    spec:
      providerSpec:
        value:
          apiVersion: machine.openshift.io/v1beta1
          kind: AWSMachineProviderConfig
          ami:
            id: ami-0a1b2c3d4e5f60718
          instanceType: m6i.xlarg # a slip of the finger
          placement:
            region: us-east-1
            availabilityZone: us-east-1a
          subnet:
            filters:
              - name: tag:Name
                values: [demo-x7k2p-subnet-private-us-east-1a]
          securityGroups:
            - filters:
                - name: tag:Name
                  values: [demo-x7k2p-node]
          iamInstanceProfile:
            id: demo-x7k2p-worker-profile
          blockDevices:
            - ebs:
                volumeType: gp3
                volumeSize: 120
                iops: 90000 # too many for gp3
                encrypted: true
          credentialsSecret:
            name: aws-cloud-credentials
          userDataSecret:
            name: worker-user-data
