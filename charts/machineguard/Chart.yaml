apiVersion: v2
name: machineguard
description: Refuses machines of OpenShift, Cluster API and HyperShift that cannot launch, by asking the cloud
type: application
version: 0.1.0
appVersion: 0.1.0
# Tested on 1.20 and 1.34. No upper bound, which would block a fix after a cluster upgrade.
kubeVersion: ">=1.20.0-0"
keywords: [openshift, machine-api, cluster-api, hypershift, admission, openstack, aws]
annotations:
  artifacthub.io/license: Apache-2.0
