apiVersion: machine.openshift.io/v1beta1
kind: Machine
metadata:
  name: demo-x7k2p-master-0
  labels:
    machine.openshift.io/cluster-api-cluster: demo-x7k2p
    machine.openshift.io/cluster-api-machine-role: master
    machine.openshift.io/cluster-api-machine-type: master
spec:
  providerID: openstack:///51f0c3d8-7e29-4a6b-b3c5-9d8e2a7f6c02
  providerSpec:
    value:
      apiVersion: machine.openshift.io/v1alpha1
      kind: OpenstackProviderSpec
      image: rhcos-lab
      flavor: m1.xlarge
      networks: [{subnets: [{filter: {name: demo-x7k2p-nodes}}]}]
      securityGroups: [{name: demo-x7k2p-master}]
      cloudName: openstack
      cloudsSecret: {name: openstack-cloud-credentials, namespace: openshift-machine-api}
      userDataSecret: {name: master-user-data}
status:
  phase: Running
