# Cluster API workers that EC2 would refuse to launch, for two reasons in two objects.
#   machineguard check --inventory examples/inventory.yaml examples/cluster-api-aws-bad.yaml
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSClusterStaticIdentity
metadata: {name: batch}
spec:
  secretRef: batch-keys
  allowedNamespaces: {list: [default]}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: batch, namespace: default}
spec:
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSCluster, name: batch}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSCluster
metadata: {name: batch, namespace: default}
spec:
  region: us-east-1
  identityRef: {kind: AWSClusterStaticIdentity, name: batch}
  sshKeyName: opps # every machine of the cluster inherits this slip
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachineTemplate
metadata: {name: batch-workers, namespace: default}
spec:
  template:
    spec:
      ami: {id: ami-0a1b2c3d4e5f60718}
      instanceType: m6i.xlarg # a slip of the finger
      iamInstanceProfile: demo-x7k2p-worker-profile
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {name: batch-workers, namespace: default}
spec:
  clusterName: batch
  replicas: 2
  selector:
    matchLabels: {pool: batch-workers}
  template:
    metadata:
      labels: {pool: batch-workers}
    spec:
      clusterName: batch
      version: v1.34.1
      bootstrap: {dataSecretName: batch-bootstrap}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSMachineTemplate, name: batch-workers}
