# Cluster API workers that Nova would refuse to launch, for two reasons.
#   machineguard check --inventory examples/inventory.yaml examples/cluster-api-openstack-bad.yaml
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: lab, namespace: default}
spec:
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: OpenStackCluster, name: lab}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: OpenStackCluster
metadata: {name: lab, namespace: default}
spec:
  identityRef: {name: lab-cloud, cloudName: openstack}
  managedSubnets:
    - cidr: 10.6.0.0/24
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: OpenStackMachineTemplate
metadata: {name: lab-workers, namespace: default}
spec:
  template:
    spec:
      image:
        filter:
          name: rhcos-lab # deleted since
      flavor: m1.lage # a slip of the finger
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {name: lab-workers, namespace: default}
spec:
  clusterName: lab
  replicas: 2
  selector:
    matchLabels: {pool: lab-workers}
  template:
    metadata:
      labels: {pool: lab-workers}
    spec:
      clusterName: lab
      version: v1.34.1
      bootstrap: {dataSecretName: lab-bootstrap}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: OpenStackMachineTemplate, name: lab-workers}
