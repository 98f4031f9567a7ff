# A tenant's objects, for reviews to start from and for their links to lead through.
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSCluster
metadata: {name: aws}
spec:
  region: us-east-1
  network: {subnets: [{id: subnet-0aa11bb22cc33dd44, availabilityZone: us-east-1a}]}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSClusterControllerIdentity
metadata: {name: default}
spec: {allowedNamespaces: {}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSClusterStaticIdentity
metadata: {name: keys}
spec: {secretRef: keys, allowedNamespaces: {list: [team]}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSClusterRoleIdentity
metadata: {name: role}
spec:
  roleARN: arn:aws:iam::123456789012:role/a
  sourceIdentityRef: {kind: AWSClusterStaticIdentity, name: keys}
  allowedNamespaces: {selector: {matchExpressions: [{key: a, operator: Exists}]}}
---
apiVersion: v1
kind: Namespace
metadata: {name: team, labels: {a: b}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSCluster
metadata: {name: role}
spec: {region: us-east-1, identityRef: {kind: AWSClusterRoleIdentity, name: role}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: role}
spec: {infrastructureRef: {kind: AWSCluster, name: role}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineSet
metadata: {name: role}
spec:
  clusterName: role
  template: {spec: {version: v1.34.1, infrastructureRef: {kind: AWSMachineTemplate, name: a}}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: OpenStackCluster
metadata: {name: openstack}
spec: {identityRef: {name: cloud, cloudName: openstack}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: aws}
spec:
  infrastructureRef: {kind: AWSCluster, name: aws}
  controlPlaneRef: {kind: KubeadmControlPlane, name: a}
status: {failureDomains: [{name: us-east-1a, controlPlane: true}]}
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: Cluster
metadata: {name: openstack}
spec: {infrastructureRef: {kind: OpenStackCluster, name: openstack}}
---
apiVersion: hypershift.openshift.io/v1beta1
kind: HostedCluster
metadata: {name: aws}
spec: {infraID: demo-x7k2p, platform: {type: AWS, aws: {region: us-east-1}}}
---
apiVersion: hypershift.openshift.io/v1beta1
kind: HostedCluster
metadata: {name: openstack}
spec: {platform: {type: OpenStack, openstack: {identityRef: {name: cloud, cloudName: openstack}}}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachineTemplate
metadata: {name: a}
spec:
  template:
    spec: {instanceType: m6i.xlarge, imageLookupFormat: "rhcos-{{.K8sVersion}}-*", rootVolume: {size: 120}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachine
metadata: {name: a}
spec:
  instanceType: m6i.xlarge
  ami: {id: ami-0a1b2c3d4e5f60718}
  subnet: {filters: [{name: "tag:Name", values: [a]}]}
  additionalSecurityGroups: [{id: sg-0aa11bb22cc33dd44}]
  nonRootVolumes: [{deviceName: /dev/sdb, size: 10, type: gp3, iops: 3000}]
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: OpenStackMachineTemplate
metadata: {name: a}
spec: {template: {spec: {image: {filter: {name: rhcos-4.5}}, flavor: {filter: {name: m1.large}}}}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: OpenStackMachine
metadata: {name: a, labels: {cluster.x-k8s.io/cluster-name: openstack}}
spec:
  image: {filter: {name: rhcos-4.5}}
  flavor: m1.large
  rootVolume: {sizeGiB: 30}
  securityGroups: [{filter: {name: default}}]
  ports: [{network: {filter: {name: demo-x7k2p-openshift}}, fixedIPs: [{ipAddress: 10.0.0.9}]}]
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata: {name: a}
spec: {clusterName: aws, version: v1.34.1, infrastructureRef: {kind: AWSMachine, name: a}}
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: MachineSet
metadata: {name: a}
spec:
  clusterName: openstack
  template: {spec: {failureDomain: az1, infrastructureRef: {kind: OpenStackMachineTemplate, name: a}}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {name: a}
spec:
  clusterName: aws
  replicas: 2
  template: {spec: {version: v1.34.1, infrastructureRef: {kind: AWSMachineTemplate, name: a}}}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata: {name: a}
spec:
  version: v1.34.1
  machineTemplate: {spec: {infrastructureRef: {kind: AWSMachineTemplate, name: a}}}
---
apiVersion: hypershift.openshift.io/v1beta1
kind: NodePool
metadata: {name: a}
spec:
  clusterName: aws
  autoScaling: {min: 1, max: 3}
  platform: {type: AWS, aws: {instanceType: m6i.xlarge, subnet: {id: subnet-0aa11bb22cc33dd44}}}
---
apiVersion: hypershift.openshift.io/v1beta1
kind: NodePool
metadata: {name: b}
spec:
  clusterName: openstack
  replicas: 2
  pausedUntil: "2020-01-01T00:00:00Z"
  platform: {type: OpenStack, openstack: {imageName: rhcos-4.5, flavor: m1.large}}
