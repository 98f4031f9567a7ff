# A NodePool that EC2 would refuse to launch, for two reasons.
#   machineguard check --inventory examples/inventory.yaml examples/hypershift-bad.yaml
apiVersion: hypershift.openshift.io/v1beta1
kind: HostedCluster
metadata: {name: demo, namespace: clusters}
spec:
  infraID: demo-x7k2p
  release: {image: registry.example/release:4.22.0}
  pullSecret: {name: pull-secret}
  services:
    - {service: APIServer, servicePublishingStrategy: {type: LoadBalancer}}
    - {service: OAuthServer, servicePublishingStrategy: {type: Route}}
    - {service: Konnectivity, servicePublishingStrategy: {type: Route}}
    - {service: Ignition, servicePublishingStrategy: {type: Route}}
  platform:
    type: AWS
    aws:
      region: us-east-1
      rolesRef:
        controlPlaneOperatorARN: arn:aws:iam::111122223333:role/demo-control-plane
        imageRegistryARN: arn:aws:iam::111122223333:role/demo-registry
        ingressARN: arn:aws:iam::111122223333:role/demo-ingress
        kubeCloudControllerARN: arn:aws:iam::111122223333:role/demo-cloud-controller
        networkARN: arn:aws:iam::111122223333:role/demo-network
        nodePoolManagementARN: arn:aws:iam::111122223333:role/demo-node-pools
        storageARN: arn:aws:iam::111122223333:role/demo-storage
---
apiVersion: hypershift.openshift.io/v1beta1
kind: NodePool
metadata: {name: demo-workers, namespace: clusters}
spec:
  clusterName: demo
  replicas: 2
  release: {image: registry.example/release:4.22.0}
  management: {upgradeType: Replace}
  platform:
    type: AWS
    aws:
      instanceType: m6g.large # an ARM type, but spec.arch defaults to amd64
      subnet:
        id: subnet-0aa11bb22cc33dd45 # one digit off
