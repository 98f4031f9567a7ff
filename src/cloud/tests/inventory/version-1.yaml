version: 1
takenAt: "2025-01-01T00:00:00Z"
openstack:
- project: openshift
  projectId: p1
  cloudName: openstack
  secret:
    namespace: openshift-machine-api
    name: openstack-cloud-credentials
  partial:
  - images
  - networks
  - subnets
  - securityGroups
  - servers
  admin: false
  images:
  - name: "4.10"
    id: i1
    status: active
    owner: p1
    unlisted: hidden
    minDiskGiB: 16
    minRamMiB: 2048
    sizeBytes: 1024
    createdAt: "2024-01-01T00:00:00Z"
    tags:
    - rhcos
  - name: community
    id: i2
    status: ""
    owner: ""
    unlisted: community
    minDiskGiB: 0
    minRamMiB: 0
    sizeBytes: 0
  - name: shared
    id: i3
    status: ""
    owner: ""
    unlisted: unaccepted
    minDiskGiB: 0
    minRamMiB: 0
    sizeBytes: 0
  flavors:
  - name: g1.large
    id: "4"
    vcpus: 4
    ramMiB: 8192
    diskGiB: 80
    ephemeralGiB: 20
    gpus: 1
    architecture: x86_64
  computeZones:
  - nova
  volumeZones: []
  volumeTypes:
  - name: fast
    id: t1
  keyPairs:
  - ops
  serverGroups:
  - name: workers
    id: g1
  networks:
  - name: machines
    id: n1
    description: the nodes
    projectId: p1
    tags:
    - a=b
  subnets:
  - name: nodes
    id: s1
    projectId: p1
    networkId: n1
    cidr: fd00::/64
    ipVersion: 6
    gatewayIp: fd00::1
    ipv6AddressMode: slaac
    ipv6RaMode: slaac
  securityGroups:
  - name: workers
    id: sg1
    projectId: p1
  networkExtensions:
  - trunk
  computeQuota:
    instances:
      used: 6
      limit: 20
    cores:
      used: 24
      limit: -1
    ramMiB:
      used: 49152
      limit: 196608
  volumeQuota:
    volumes:
      used: 2
      limit: 20
    sizeGiB:
      used: 200
      limit: 2000
  servers:
  - id: v1
    flavor: g1.large
    imageId: i1
aws:
- region: us-east-1
  secret:
    namespace: openshift-machine-api
    name: aws-cloud-credentials
  partial:
  - images
  - instanceTypes
  - subnets
  - securityGroups
  - capacityReservations
  - instanceProfiles
  - kmsKeys
  - instances
  zones:
  - us-east-1a
  images:
  - id: ami-0a1b2c3d
    name: rhcos
    owner: "111122223333"
    state: available
    architecture: x86_64
    bootMode: uefi
    enaSupport: true
    rootDeviceName: /dev/xvda
    rootSizeGiB: 16
    createdAt: "2024-01-01T00:00:00Z"
    deprecatedAt: "2026-01-01T00:00:00Z"
    tags:
      team: a
  instanceTypes:
  - name: p4d.24xlarge
    vcpus: 96
    memoryMiB: 1179648
    gpus: 8
    architectures:
    - x86_64
    bootModes:
    - uefi
    enaRequired: true
    efaSupported: true
  offerings:
    p4d.24xlarge:
    - us-east-1a
  subnets:
  - id: subnet-1
    vpc: vpc-1
    zone: us-east-1a
    cidr: 10.0.0.0/19
    tags:
      Name: private
  securityGroups:
  - id: sg-1
    name: node
    vpc: vpc-1
    tags:
      Name: node
  keyPairs:
  - ops
  placementGroups:
  - name: racks
    strategy: partition
    partitions: 3
  capacityReservations:
  - id: cr-1
    state: active
    instanceType: p4d.24xlarge
    zone: us-east-1a
  instanceProfiles:
  - worker
  kmsKeys:
  - names:
    - alias/nodes
    state: Enabled
  instances:
  - id: i-1
    image: ami-0a1b2c3d
    instanceType: p4d.24xlarge
- region: eu-west-1
  notPermitted:
  - offerings
  - keyPairs
  - placementGroups
  - capacityReservations
  - instanceProfiles
  - kmsKeys
