# Workers that OpenStack would refuse to boot, for two reasons.
#   machineguard check --inventory examples/inventory.yaml examples/openstack-bad.yaml
apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata:
  name: demo-x7k2p-batch-0
  namespace: openshift-machine-api
spec:
  replicas: 2
  selector:
    matchLabels:
      machine.openshift.io/cluster-api-cluster: demo-x7k2p
      machine.openshift.io/cluster-api-machineset: demo-x7k2p-batch-0
  template:
    metadata:
      labels:
        machine.openshift.io/cluster-api-cluster: demo-x7k2p
        machine.openshift.io/cluster-api-machineset: demo-x7k2p-batch-0
        machine.openshift.io/cluster-api-machine-role: worker
        machine.openshift.io/cluster-api-machine-type: worker
    spec:
      providerSpec:
        value:
          apiVersion: machine.openshift.io/v1alpha1
          kind: OpenstackProviderSpec
          image: rhcos-lab # deleted from Glance
          flavor: m1.lage # a slip of the finger
          networks:
            - subnets:
                - filter:
                    name: demo-x7k2p-nodes
          securityGroups:
            - name: demo-x7k2p-worker
          cloudName: openstack
          cloudsSecret:
            name: openstack-cloud-credentials
            namespace: openshift-machine-api
          userDataSecret:
            name: worker-user-data
