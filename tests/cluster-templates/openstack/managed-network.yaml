# CAPO makes the network and the groups. The machines name them before they exist.
apiVersion: v1
kind: Secret
metadata: {name: cloud}
data: {clouds.yaml: "${OPENSTACK_CLOUD_YAML_B64}"}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: "${CLUSTER_NAME}"}
spec:
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: OpenStackCluster, name: network}
  controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: KubeadmControlPlane, name: masters}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: OpenStackCluster
metadata: {name: network}
spec:
  identityRef: {name: cloud, cloudName: "${OPENSTACK_CLOUD}"}
  managedSubnets: [{cidr: 10.7.0.0/24}]
  managedSecurityGroups: {allowAllInClusterTraffic: true}
  tags: [ours]
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: OpenStackMachineTemplate
metadata: {name: node}
spec:
  template:
    spec:
      flavor: {filter: {name: "${OPENSTACK_NODE_MACHINE_FLAVOR}"}}
      image: {filter: {name: "${OPENSTACK_IMAGE_NAME}"}}
      securityGroups: [{filter: {tags: [ours]}}]
      ports:
        - network: {filter: {tags: [ours]}}
          fixedIPs: [{subnet: {filter: {cidr: 10.7.0.0/24}}}]
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata: {name: masters}
spec:
  replicas: ${CONTROL_PLANE_MACHINE_COUNT}
  version: ${KUBERNETES_VERSION}
  kubeadmConfigSpec: {format: cloud-config}
  machineTemplate:
    spec:
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: OpenStackMachineTemplate, name: node}
