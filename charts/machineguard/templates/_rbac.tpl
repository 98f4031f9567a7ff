{{/*
A ServiceAccount and its rights. Takes a dict: root, component, and the YAML lists clusterRules
and namespaceRules, the latter for each Machine API namespace. Optionally annotations for all, and
tenantGrants: a YAML list of {namespaces, rules}, in which "*" is the whole cluster.
*/}}
{{- define "machineguard.account" -}}
{{- $root := .root -}}
{{- $name := printf "%s-%s" (include "machineguard.fullname" $root) .component -}}
{{- $metadata := dict "name" $name "labels" (include "machineguard.labels" (list $root .component) | fromYaml) -}}
{{- with .annotations }}{{ $_ := set $metadata "annotations" . }}{{ end -}}
{{- $rulesIn := dict -}}
{{- with .clusterRules }}{{ $_ := set $rulesIn "*" . }}{{ end -}}
{{- range (include "machineguard.families" $root | fromYaml).machineApi }}{{ $_ := set $rulesIn . $.namespaceRules }}{{ end -}}
{{- range $grant := .tenantGrants | default "[]" | fromYamlArray -}}
  {{- range $grant.namespaces -}}
    {{- $_ := set $rulesIn . (printf "%s\n%s" (get $rulesIn . | trim) (toYaml $grant.rules)) -}}
  {{- end -}}
{{- end -}}
{{- $grants := list -}}
{{- range $namespace, $rules := $rulesIn -}}
  {{- if eq $namespace "*" -}}
    {{- $grants = append $grants (dict "kind" "ClusterRole" "rules" $rules "metadata" $metadata) -}}
  {{- else -}}
    {{- $grants = append $grants (dict "kind" "Role" "rules" $rules "metadata" (merge (dict "namespace" $namespace) $metadata)) -}}
  {{- end -}}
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
{{- $readsOpenShift := or (include "machineguard.families" . | fromYaml).machineApi (.Capabilities.APIVersions.Has "config.openshift.io/v1") -}}
{{- if $readsOpenShift }}
- apiGroups: [config.openshift.io]
  resources: [infrastructures, proxies]
  resourceNames: [cluster]
  verbs: [get, list, watch]
- apiGroups: [config.openshift.io]
  resources: [clusterversions]
  resourceNames: [version]
  verbs: [list, watch]
{{- end }}
- apiGroups: [machineguard.io]
  resources: [machinepolicies]
  verbs: [list, watch]
{{- if $readsOpenShift }}
# The cloud's CA bundle. Granted by name, because its namespace exists only on OpenShift.
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [cloud-provider-config, kube-cloud-config]
  verbs: [list, watch]
{{- end }}
{{- end }}

{{- define "machineguard.evaluatorNamespaceRules" -}}
- apiGroups: [""]
  resources: [secrets]
  verbs: [list, watch]
- apiGroups: [machine.openshift.io]
  resources: [machines, machinesets, controlplanemachinesets]
  verbs: [list, watch]
{{- end }}
