# Cluster API workers that EC2 would launch, in a network that exists already.
#   machineguard check --inventory examples/inventory.yaml examples/cluster-api-aws-good.yaml
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSClusterControllerIdentity
metadata: {name: default}
spec:
  allowedNamespaces: {}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: shop, namespace: default}
spec:
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSCluster, name: shop}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSCluster
metadata: {name: shop, namespace: default}
spec:
  region: us-east-1
  sshKeyName: ops
  network:
    vpc: {id: vpc-0aa11bb22cc33dd44}
    subnets:
      - {id: subnet-0aa11bb22cc33dd44, availabilityZone: us-east-1a}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachineTemplate
metadata: {name: shop-workers, namespace: default}
spec:
  template:
    spec:
      ami: {id: ami-0a1b2c3d4e5f60718}
      instanceType: m6i.xlarge
      iamInstanceProfile: demo-x7k2p-worker-profile
      subnet: {id: subnet-0aa11bb22cc33dd44}
      rootVolume: {size: 120}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {name: shop-workers, namespace: default}
spec:
  clusterName: shop
  replicas: 2
  selector:
    matchLabels: {pool: shop-workers}
  template:
    metadata:
      labels: {pool: shop-workers}
    spec:
      clusterName: shop
      version: v1.34.1
      failureDomain: us-east-1a
      bootstrap: {dataSecretName: shop-bootstrap}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSMachineTemplate, name: shop-workers}
