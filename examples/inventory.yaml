# The clouds of the made-up cluster demo-x7k2p. `machineguard demo` and every rule's
# example are judged against this file. docs/reference/inventory.md describes the format.
version: 1

openstack:
  - project: openshift
    projectId: 7c1d0e5a9b3f4c28a6e4d2f0b8c6a401
    admin: false
    images:
      - {name: rhcos-4.5, id: 3b9d6c1e-8a47-4f20-b6d3-5c0e9f1a4501, minDiskGiB: 16, minRamMiB: 2048, owner: 7c1d0e5a9b3f4c28a6e4d2f0b8c6a401}
      - {name: rhcos-4.19, id: 3b9d6c1e-8a47-4f20-b6d3-5c0e9f1a4502, minDiskGiB: 16, virtualSizeBytes: 17179869184, minRamMiB: 2048, owner: 7c1d0e5a9b3f4c28a6e4d2f0b8c6a401}
      - {name: rhcos-4.4, id: 3b9d6c1e-8a47-4f20-b6d3-5c0e9f1a4503, status: deactivated}
      - {name: rhcos-4.3, id: 3b9d6c1e-8a47-4f20-b6d3-5c0e9f1a4504, unlisted: hidden}
      - {name: rhcos-nightly, id: 3b9d6c1e-8a47-4f20-b6d3-5c0e9f1a4505, tags: [nightly, tested]}
      - {name: rhcos-nightly, id: 3b9d6c1e-8a47-4f20-b6d3-5c0e9f1a4506, tags: [nightly]}
    flavors:
      - {name: m1.tiny, id: "1", vcpus: 1, ramMiB: 512, diskGiB: 20}
      - {name: m1.small, id: "2", vcpus: 1, ramMiB: 2048, diskGiB: 20}
      - {name: m1.large, id: "4", vcpus: 4, ramMiB: 8192, diskGiB: 80}
      - {name: m1.xlarge, id: "5", vcpus: 8, ramMiB: 16384, diskGiB: 160, ephemeralGiB: 20}
      - {name: v1.large, id: "6", vcpus: 4, ramMiB: 8192, diskGiB: 0}
    computeZones: [nova, az1]
    volumeZones: [nova, hall-b]
    volumeTypes:
      - &standard {name: standard, id: 9e4a7d20-61b3-4c85-a2f9-0d7c3b5e8a01}
      - {name: fast, id: 9e4a7d20-61b3-4c85-a2f9-0d7c3b5e8a02}
      - {name: archive, id: 9e4a7d20-61b3-4c85-a2f9-0d7c3b5e8a03, zones: [hall-b]}
    defaultVolumeType: *standard
    keyPairs: [ops]
    serverGroups:
      - {name: demo-x7k2p-worker, id: 0c7e5b1a-52f4-4d3c-8b0e-7a9d1c2e3f01, members: 3}
      - {name: demo-x7k2p-master, id: 0c7e5b1a-52f4-4d3c-8b0e-7a9d1c2e3f02, members: 3}
    networks:
      - {name: demo-x7k2p-openshift, id: &nodes 6f1c2a54-0d1e-4c7b-9a55-3e1f0b7c9d01, portSecurity: true, tags: &cluster [openshiftClusterID=demo-x7k2p]}
      - {name: storage, id: &storage 6f1c2a54-0d1e-4c7b-9a55-3e1f0b7c9d02, portSecurity: true, shared: true}
      - {name: radio, id: &radio 6f1c2a54-0d1e-4c7b-9a55-3e1f0b7c9d03, portSecurity: false}
      - {name: edge, id: &edge 6f1c2a54-0d1e-4c7b-9a55-3e1f0b7c9d04, portSecurity: true}
      - {name: appliances, id: &appliances 6f1c2a54-0d1e-4c7b-9a55-3e1f0b7c9d05, portSecurity: true}
    subnets:
      - {name: demo-x7k2p-nodes, id: a85e3f72-94c6-4b18-8d07-2f6b1e4c7a01, networkId: *nodes, cidr: 10.0.0.0/16, ipVersion: 4, allocationPools: [{start: 10.0.0.10, end: 10.0.255.254}], tags: *cluster}
      - {name: storage, id: a85e3f72-94c6-4b18-8d07-2f6b1e4c7a02, networkId: *storage, cidr: 172.16.0.0/24, ipVersion: 4, allocationPools: [{start: 172.16.0.2, end: 172.16.0.254}]}
      - {name: radio, id: a85e3f72-94c6-4b18-8d07-2f6b1e4c7a03, networkId: *radio, cidr: "fd00:1::/64", ipVersion: 6, ipv6AddressMode: slaac}
      - {name: radio-v4, id: a85e3f72-94c6-4b18-8d07-2f6b1e4c7a06, networkId: *radio, cidr: 172.18.0.0/24, ipVersion: 4, allocationPools: [{start: 172.18.0.2, end: 172.18.0.254}]}
      - {name: edge, id: a85e3f72-94c6-4b18-8d07-2f6b1e4c7a04, networkId: *edge, cidr: "fd00:2::/64", ipVersion: 6, ipv6AddressMode: slaac}
      - {name: appliances, id: a85e3f72-94c6-4b18-8d07-2f6b1e4c7a05, networkId: *appliances, cidr: 172.17.0.0/30, ipVersion: 4, allocationPools: [{start: 172.17.0.2, end: 172.17.0.2}]}
    securityGroups:
      - {name: demo-x7k2p-worker, id: d2c80b69-37fa-4e51-9c64-8b1a5d0f2e01, tags: *cluster}
      - {name: demo-x7k2p-master, id: d2c80b69-37fa-4e51-9c64-8b1a5d0f2e02, tags: *cluster}
    ports:
      - {name: filer, id: 4e7b1f08-6c3d-4a92-b5e1-7d0a9c2f8b01, networkId: *storage, macAddress: "fa:16:3e:00:00:10", addresses: [172.16.0.10], deviceOwner: "compute:nova"}
      - {name: demo-x7k2p-gateway-1, id: 4e7b1f08-6c3d-4a92-b5e1-7d0a9c2f8b02, networkId: *storage, macAddress: "fa:16:3e:00:00:11", addresses: [172.16.0.11], deviceOwner: "compute:nova", tags: [cluster-api-provider-openstack]}
      - {name: firewall, id: 4e7b1f08-6c3d-4a92-b5e1-7d0a9c2f8b03, networkId: *appliances, macAddress: "fa:16:3e:00:00:12", addresses: [172.17.0.2], deviceOwner: "compute:nova"}
    floatingIps: [192.0.2.7, 192.0.2.10]
    networkExtensions: [port-security, router, security-group]
    computeQuota:
      instances: {used: 6, limit: 20}
      cores: {used: 24, limit: 96}
      ramMiB: {used: 49152, limit: 196608}
      serverGroups: {used: 2, limit: 10}
      maxGroupMembers: 10
    volumeQuota:
      volumes: {used: 2, limit: 20}
      sizeGiB: {used: 200, limit: 2000}
    volumeTypeQuotas:
      fast: {volumes: {used: 2, limit: -1}, sizeGiB: {used: 200, limit: 1000}}
    maxVolumeGiB: 500
    networkQuota:
      ports: {used: 12, limit: 500}
    classLimits: {DISK_GB: 10000}
    classUsage: {DISK_GB: 720}
    servers:
      - {id: 51f0c3d8-7e29-4a6b-b3c5-9d8e2a7f6c01, flavor: m1.large, imageId: 3b9d6c1e-8a47-4f20-b6d3-5c0e9f1a4501}
      # Booted from rhcos-lab, which has since been deleted.
      - {id: 51f0c3d8-7e29-4a6b-b3c5-9d8e2a7f6c02, flavor: m1.xlarge, imageId: 3b9d6c1e-8a47-4f20-b6d3-5c0e9f1a4500}

aws:
  - region: us-east-1
    zones: &everywhere [us-east-1a, us-east-1b, us-east-1c]
    images:
      - &rhcos {id: ami-0a1b2c3d4e5f60718, name: rhcos-x86_64, owner: "111122223333", architecture: x86_64, enaSupport: true, rootDeviceName: /dev/xvda, rootSizeGiB: 16, rootVolumeType: gp3}
      - {<<: *rhcos, id: ami-0a64a64a64a64a640, name: rhcos-aarch64, architecture: arm64}
      - {<<: *rhcos, id: ami-0e0e0e0e0e0e0e0e1, name: rhcos-uefi, bootMode: uefi}
      - {<<: *rhcos, id: ami-00e4a00e4a00e4a01, name: rhcos-without-ena, enaSupport: false}
      - {<<: *rhcos, id: ami-0d15ab1ed00000001, name: rhcos-disabled, state: disabled}
      - {<<: *rhcos, id: ami-001d001d001d001d0, name: rhcos-46.82.202011260640-0-hvm}
      - {<<: *rhcos, id: ami-0de9eca7ed0000001, name: rhcos-deprecated, deprecatedAt: "2024-06-01T00:00:00Z"}
    instanceTypes:
      - &nitro {name: m6i.xlarge, vcpus: 4, memoryMiB: 16384, architectures: [x86_64], bootModes: [legacy-bios, uefi], enaRequired: true, efaSupported: false,
                sevSnpSupported: false, dedicatedHostsSupported: true, placementStrategies: [cluster, partition, spread], usageClasses: [on-demand, spot]}
      - {<<: *nitro, name: m5.large, vcpus: 2, memoryMiB: 8192}
      - {<<: *nitro, name: m6g.large, vcpus: 2, memoryMiB: 8192, architectures: [arm64], bootModes: [uefi]}
      - {<<: *nitro, name: p4d.24xlarge, vcpus: 96, memoryMiB: 1179648, gpus: 8, efaSupported: true, usageClasses: [capacity-block, on-demand, spot]}
      - {<<: *nitro, name: x2iedn.xlarge, memoryMiB: 131072}
      - {<<: *nitro, name: m6a.large, vcpus: 2, memoryMiB: 8192, sevSnpSupported: true}
      - {<<: *nitro, name: t3.xlarge, placementStrategies: [partition, spread]}
      - {name: t2.large, vcpus: 2, memoryMiB: 8192, architectures: [x86_64], bootModes: [legacy-bios], efaSupported: false}
    offerings:
      m6i.xlarge: *everywhere
      m5.large: *everywhere
      m6g.large: *everywhere
      p4d.24xlarge: [us-east-1a]
      x2iedn.xlarge: [us-east-1b, us-east-1c]
      m6a.large: *everywhere
      t3.xlarge: *everywhere
      t2.large: *everywhere
    subnets:
      - {id: subnet-0aa11bb22cc33dd44, vpc: &vpc vpc-0aa11bb22cc33dd44, zone: us-east-1a, cidr: 10.0.0.0/19, availableAddresses: 8180, tags: {Name: demo-x7k2p-subnet-private-us-east-1a}}
      - {id: subnet-0bb22cc33dd44ee55, vpc: *vpc, zone: us-east-1b, cidr: 10.0.32.0/19, availableAddresses: 8180, tags: {Name: demo-x7k2p-subnet-private-us-east-1b}}
      - {id: subnet-0cc33dd44ee55ff66, vpc: *vpc, zone: us-east-1c, cidr: 10.0.64.0/19, availableAddresses: 8180, tags: {Name: demo-x7k2p-subnet-private-us-east-1c}}
      - {id: subnet-0dd44ee55ff66aa77, vpc: *vpc, zone: us-east-1a, cidr: 10.0.128.0/20, availableAddresses: 4088, mapPublicIpOnLaunch: false, tags: {kubernetes.io/role/elb: "1"}}
      - {id: subnet-0f011f011f011f011, vpc: *vpc, zone: us-east-1a, cidr: 10.0.255.0/28, availableAddresses: 0, tags: {Name: endpoints}}
    routeTables:
      - {id: rtb-0aa11bb22cc33dd44, vpc: *vpc, main: true, defaultRoute: nat-0aa11bb22cc33dd44}
      - {id: rtb-0dd44ee55ff66aa77, vpc: *vpc, subnets: [subnet-0dd44ee55ff66aa77], defaultRoute: igw-0aa11bb22cc33dd44}
    securityGroups:
      - {id: sg-0aa11bb22cc33dd44, name: demo-x7k2p-node, vpc: *vpc, tags: {Name: demo-x7k2p-node}}
      - {id: sg-0bb22cc33dd44ee55, name: demo-x7k2p-lb, vpc: *vpc, tags: {Name: demo-x7k2p-lb, kubernetes.io/cluster/demo-x7k2p: owned}}
      - {id: sg-0dd44ee55ff66aa77, name: ingress, vpc: *vpc, tags: {Name: ingress, kubernetes.io/cluster/demo-x7k2p: shared}}
      - {id: sg-0cc33dd44ee55ff66, name: bastion, vpc: vpc-0cc33dd44ee55ff66, tags: {Name: bastion}}
    keyPairs: [ops]
    placementGroups:
      - {name: racks, strategy: partition, partitions: 3}
      - {name: close, strategy: cluster}
      - {name: apart, strategy: spread, spreadLevel: rack}
    spreadGroupMembers:
      apart: {us-east-1b: 2}
    capacityReservations:
      - {id: cr-0123456789abcdef0, state: active, instanceType: m6i.xlarge, zone: us-east-1a, totalInstances: 10, availableInstances: 8}
    dedicatedHosts:
      - {id: h-0123456789abcdef0, state: available, zone: us-east-1a, instanceFamily: m6i, autoPlacement: true, capacity: {m6i.xlarge: {total: 32, available: 30}}}
    spotPrices:
      m6i.xlarge: {us-east-1a: "0.0712", us-east-1b: "0.0689", us-east-1c: "0.0745"}
    metadataDefaults: {}
    ebsEncryptionByDefault: false
    defaultEbsKey: alias/aws/ebs
    allowedImages: disabled
    vcpuQuotas:
      on-demand-standard: {used: 64, limit: 552}
      on-demand-p: {used: 0, limit: 384}
      on-demand-x: {used: 0, limit: 128}
      spot-standard: {used: 0, limit: 256}
    storageQuotas:
      gp2: {used: 0, limit: 51200}
      gp3: {used: 720, limit: 51200}
    instanceProfiles: [demo-x7k2p-worker-profile, demo-x7k2p-master-profile]
    kmsKeys:
      - {state: Enabled, names: [alias/nodes, 1234abcd-12ab-34cd-56ef-1234567890ab, "arn:aws:kms:us-east-1:111122223333:key/1234abcd-12ab-34cd-56ef-1234567890ab"]}
      - {state: PendingDeletion, names: [alias/retired]}
    loadBalancers:
      - {name: demo-x7k2p-int, type: network}
      - {name: demo-x7k2p-ext, type: network}
    instances:
      - {id: i-0aaaaaaaaaaaaaaaa, image: ami-0a1b2c3d4e5f60718, instanceType: m6i.xlarge}
