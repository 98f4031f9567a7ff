{{/*
A ServiceAccount and its rights. Takes a dict: root, component, and the YAML lists clusterRules
and namespaceRules, the latter for each Machine API namespace. Optionally annotations for all.
*/}}
{{- define "machineguard.account" -}}
{{- $root := .root -}}
{{- $name := printf "%s-%s" (include "machineguard.fullname" $root) .component -}}
{{- $metadata := dict "name" $name "labels" (include "machineguard.labels" (list $root .component) | fromYaml) -}}
{{- with .annotations }}{{ $_ := set $metadata "annotations" . }}{{ end -}}
{{- $grants := list -}}
{{- with .clusterRules }}{{ $grants = append $grants (dict "kind" "ClusterRole" "rules" . "metadata" $metadata) }}{{ end -}}
{{- range $root.Values.machineApiNamespaces -}}
{{- $grants = append $grants (dict "kind" "Role" "rules" $.namespaceRules "metadata" (merge (dict "namespace" .) $metadata)) -}}
{{- end -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- merge (dict "namespace" $root.Release.Namespace) $metadata | toYaml | nindent 2 }}
{{- range $grants }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}
metadata:
  {{- toYaml .metadata | nindent 2 }}
rules:
  {{- .rules | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}Binding
metadata:
  {{- toYaml .metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ .kind }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ $root.Release.Namespace | quote }}}
{{- end }}
{{- end }}

{{/* What the evaluator reads, in whichever binary it runs. */}}

{{- define "machineguard.evaluatorClusterRules" -}}
- apiGroups: [config.openshift.io]
  resources: [infrastructures, proxies]
  resourceNames: [cluster]
  verbs: [get, list, watch]
- apiGroups: [config.openshift.io]
  resources: [clusterversions]
  resourceNames: [version]
  verbs: [list, watch]
- apiGroups: [machineguard.io]
  resources: [machinepolicies]
  verbs: [list, watch]
# The cloud's CA bundle. Granted by name, because its namespace exists only on OpenShift.
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [cloud-provider-config, kube-cloud-config]
  verbs: [list, watch]
{{- end }}

{{- define "machineguard.evaluatorNamespaceRules" -}}
- apiGroups: [""]
  resources: [secrets]
  verbs: [list, watch]
- apiGroups: [machine.openshift.io]
  resources: [machines, machinesets, controlplanemachinesets]
  verbs: [list, watch]
{{- end }}
