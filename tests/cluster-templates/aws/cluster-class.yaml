# The class's template holds placeholders, which a patch replaces in each cluster's copy.
apiVersion: cluster.x-k8s.io/v1beta1
kind: ClusterClass
metadata: {name: "${CLUSTER_CLASS_NAME}"}
spec:
  controlPlane:
    ref: {apiVersion: controlplane.cluster.x-k8s.io/v1beta1, kind: KubeadmControlPlaneTemplate, name: masters}
    machineInfrastructure:
      ref: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: AWSMachineTemplate, name: master}
  infrastructure:
    ref: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: AWSClusterTemplate, name: network}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachineTemplate
metadata: {name: master}
spec:
  template:
    spec:
      instanceType: PATCHED
      ami: {id: PATCHED}
      subnet: {id: PATCHED}
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: Cluster
metadata: {name: "${CLUSTER_NAME}"}
spec:
  topology:
    class: ${CLUSTER_CLASS_NAME}
    version: ${KUBERNETES_VERSION}
