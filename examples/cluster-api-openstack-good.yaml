# Cluster API workers that Nova would launch, in a network that the provider has yet to create.
#   machineguard check --inventory examples/inventory.yaml examples/cluster-api-openstack-good.yaml
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: web, namespace: default}
spec:
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: OpenStackCluster, name: web}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: OpenStackCluster
metadata: {name: web, namespace: default}
spec:
  identityRef: {name: web-cloud, cloudName: openstack}
  managedSubnets:
    - cidr: 10.6.0.0/24
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: OpenStackMachineTemplate
metadata: {name: web-workers, namespace: default}
spec:
  template:
    spec:
      image:
        filter:
          name: rhcos-4.5
      flavor: m1.large
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {name: web-workers, namespace: default}
spec:
  clusterName: web
  replicas: 2
  selector:
    matchLabels: {pool: web-workers}
  template:
    metadata:
      labels: {pool: web-workers}
    spec:
      clusterName: web
      version: v1.34.1
      bootstrap: {dataSecretName: web-bootstrap}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: OpenStackMachineTemplate, name: web-workers}
