{{- define "machineguard.reconcilerClusterRules" -}}
{{ include "machineguard.evaluatorClusterRules" . }}
- apiGroups: [machineguard.io]
  resources: [machinepolicies/status]
  verbs: [patch]
# Events go on the Infrastructure and on HostedControlPlanes too, and are read to avoid repeats.
- apiGroups: [""]
  resources: [events]
  verbs: [list, create]
# What holds up a drain.
- apiGroups: [""]
  resources: [pods]
  verbs: [list]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list]
# What may account for a cloud resource.
- apiGroups: [""]
  resources: [nodes, persistentvolumes]
  verbs: [list]
- apiGroups: [cluster.x-k8s.io, machine.openshift.io]
  resources: [machines]
  verbs: [list]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [awsmachines, openstackmachines]
  verbs: [list]
- apiGroups: [hypershift.openshift.io]
  resources: [hostedcontrolplanes, hostedclusters]
  verbs: [list]
{{- if ne .Values.reconciler.actuator.mode "off" }}
# The actuator drains and deletes Nodes.
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, patch, delete]
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
{{- end }}
{{- end }}

{{- define "machineguard.reconcilerNamespaceRules" -}}
{{ include "machineguard.evaluatorNamespaceRules" . }}
- apiGroups: [machine.openshift.io]
  resources: [machinesets, controlplanemachinesets]
  verbs: [get]
- apiGroups: [machine.openshift.io]
  resources: [machines]
  verbs:
    - get
    - list
    - watch
    {{- if .Values.reconciler.backfill }}
    - patch
    {{- end }}
    {{- if .Values.reconciler.replaceFailedWorkers.enabled }}
    - delete
    {{- end }}
{{- if ne .Values.reconciler.actuator.mode "off" }}
# The actuator writes Machines, reads user data and holds the stock controller's Lease.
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
{{- end }}
{{- if .Values.reconciler.reports }}
- apiGroups: [openreports.io]
  resources: [reports]
  verbs: [list, create, patch, delete]
{{- end }}
{{- end }}

{{- if .Values.reconciler.enabled }}
{{- $name := printf "%s-reconciler" (include "machineguard.fullname" .) }}
{{ include "machineguard.account" (dict
  "root" .
  "component" "reconciler"
  "clusterRules" (include "machineguard.reconcilerClusterRules" .)
  "namespaceRules" (include "machineguard.reconcilerNamespaceRules" .)
) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "machineguard.metadata" (list . "reconciler" "lease") | nindent 2 }}
rules:
  # A create cannot be limited by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ $name }}]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "machineguard.metadata" (list . "reconciler" "lease") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-lease}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
