{{- define "machineguard.reconcilerClusterRules" -}}
{{- $machineApi := (include "machineguard.families" . | fromYaml).machineApi -}}
{{ include "machineguard.evaluatorClusterRules" . }}
- apiGroups: [machineguard.io]
  resources: [machinepolicies/status]
  verbs: [patch]
# Events go on HostedControlPlanes too, which may be anywhere.
- apiGroups: [""]
  resources: [events]
  verbs: [create]
{{- if and $machineApi (dig "inspectPods" true .Values.reconciler) }}
# What holds up a drain.
- apiGroups: [""]
  resources: [pods]
  verbs: [list]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list]
{{- end }}
{{- if $machineApi }}
# What keeps a new Node from joining. A request holds only a public key.
- apiGroups: [certificates.k8s.io]
  resources: [certificatesigningrequests]
  verbs: [list]
- apiGroups: [hypershift.openshift.io]
  resources: [hostedcontrolplanes, hostedclusters]
  verbs: [list]
# These, and the machines below, may account for a cloud resource.
- apiGroups: [""]
  resources: [nodes, persistentvolumes]
  verbs: [list]
{{- end }}
- apiGroups: [cluster.x-k8s.io, machine.openshift.io]
  resources: [machines]
  verbs: [list]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [awsmachines, openstackmachines]
  verbs: [list]
{{- if and $machineApi (dig "protectImages" "enabled" false .Values.reconciler) }}
# A set in any namespace may use an image.
- apiGroups: [machine.openshift.io]
  resources: [machinesets, controlplanemachinesets]
  verbs: [list]
# So may one of Cluster API or HyperShift, whether or not that family is guarded.
{{- range include "machineguard.reviewedKinds" . | fromYaml }}
{{- range . }}
- apiGroups: [{{ .group }}]
  resources: {{ toJson .resources }}
  verbs: [list]
{{- end }}
{{- end }}
- apiGroups: [cluster.x-k8s.io]
  resources: [machinepools]
  verbs: [list]
# An image that is deleted with one of these must stay unprotected.
- apiGroups: [openstack.k-orc.cloud]
  resources: [images]
  verbs: [list]
{{- end }}
{{- if and $machineApi (ne .Values.reconciler.actuator.mode "off") }}
# The actuator drains and deletes Nodes.
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, patch, delete]
- apiGroups: [""]
  resources: [pods]
  verbs: [list]
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
{{- end }}
{{- end }}

{{- define "machineguard.reconcilerNamespaceRules" -}}
{{ include "machineguard.evaluatorNamespaceRules" . }}
# Our own Events are read to avoid repeats, and the machine controller's for its errors.
- apiGroups: [""]
  resources: [events]
  verbs: [list]
- apiGroups: [machine.openshift.io]
  resources: [machinesets, controlplanemachinesets]
  verbs: [get]
- apiGroups: [machine.openshift.io]
  resources: [machines]
  verbs:
    - get
    {{- if .Values.reconciler.backfill }}
    - patch
    {{- end }}
    {{- if .Values.reconciler.replaceFailedWorkers.enabled }}
    - delete
    {{- end }}
{{- if ne .Values.reconciler.actuator.mode "off" }}
# The actuator writes Machines, reads user data and holds the stock controller's lock.
- apiGroups: [machine.openshift.io]
  resources: [machines, machines/status]
  verbs: [update]
- apiGroups: [""]
  resources: [secrets]
  verbs: [get]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [cluster-api-provider-aws-leader, cluster-api-provider-openstack-leader]
  verbs: [get, update]
# On OpenShift 4.7, the OpenStack controller's lock is a ConfigMap.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [create]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [cluster-api-provider-openstack-leader]
  verbs: [get, update]
{{- end }}
{{- if .Values.reconciler.reports }}
- apiGroups: [openreports.io]
  resources: [reports]
  verbs: [list, create, patch, delete]
{{- end }}
{{- end }}

{{- define "machineguard.leaseRules" -}}
# A create cannot be limited by name.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ . }}]
  verbs: [get, update]
{{- end }}

{{/* One more Role of the reconciler, bound. Takes (list $ suffix namespace rules). */}}
{{- define "machineguard.reconcilerRole" }}
{{- $root := first . }}
{{- $metadata := include "machineguard.metadata" (list $root "reconciler" (index . 1)) | fromYaml }}
{{- $_ := set $metadata "namespace" (index . 2) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- index . 3 | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $metadata.name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "machineguard.fullname" $root }}-reconciler, namespace: {{ $root.Release.Namespace | quote }}}
{{- end }}

{{- if .Values.reconciler.enabled }}
{{- $name := printf "%s-reconciler" (include "machineguard.fullname" .) }}
{{ include "machineguard.account" (dict
  "root" .
  "component" "reconciler"
  "clusterRules" (include "machineguard.reconcilerClusterRules" .)
  "namespaceRules" (include "machineguard.reconcilerNamespaceRules" .)
  "tenantGrants" (include "machineguard.reconcilerTenantGrants" .)
) }}
{{- include "machineguard.reconcilerRole" (list . "lease" .Release.Namespace (include "machineguard.leaseRules" $name)) }}
{{- /* Kubernetes keeps the Events of a cluster-scoped object, such as the Infrastructure, there. */}}
{{- include "machineguard.reconcilerRole" (list . "events" "default" "- {apiGroups: [''], resources: [events], verbs: [list]}") }}
{{- end }}
