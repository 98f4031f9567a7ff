{{/* A MachinePolicy of the release. Takes (list $ entry annotations). */}}
{{- define "machineguard.policy" }}
{{- $entry := index . 1 }}
{{- $labels := merge (include "machineguard.labels" (list (first .) "policy") | fromYaml) ($entry.metadata.labels | default dict) }}
{{- $annotations := merge (dict) (index . 2) ($entry.metadata.annotations | default dict) }}
---
apiVersion: machineguard.io/v1alpha1
kind: MachinePolicy
metadata:
  {{- dict "name" $entry.metadata.name "labels" $labels "annotations" $annotations | toYaml | nindent 2 }}
spec:
  {{- toYaml $entry.spec | nindent 2 }}
{{- end }}

{{/* Tells which entry a hook wrote. The name keeps a user's renamed copy from passing for ours. */}}
{{- define "machineguard.policyMark" -}}
{{ .metadata.name }}/{{ toJson . | sha256sum | trunc 16 }}
{{- end }}

{{/* A hook that writes a policy, marked so that Helm can take it over. Takes (list $ entry events weight). */}}
{{- define "machineguard.writePolicy" }}
{{- $root := first . }}
{{- include "machineguard.policy" (list $root (index . 1) (dict
  "helm.sh/hook" (index . 2)
  "helm.sh/hook-weight" (index . 3)
  "meta.helm.sh/release-name" $root.Release.Name
  "meta.helm.sh/release-namespace" $root.Release.Namespace
  "machineguard.io/written-by-hook" (include "machineguard.policyMark" (index . 1))
)) }}
{{- end }}

{{/*
A hook that deletes a policy, after the event's other hooks. Helm deletes any of its name, creates
an empty one, and deletes that. Takes (list $ name events).
*/}}
{{- define "machineguard.deletePolicy" }}
{{- include "machineguard.policy" (list (first .) (dict "metadata" (dict "name" (index . 1)) "spec" dict) (dict
  "helm.sh/hook" (index . 2)
  "helm.sh/hook-weight" "1"
  "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded"
)) }}
{{- end }}

{{- define "machineguard.isKept" -}}
{{- if eq (get (.metadata.annotations | default dict) "helm.sh/resource-policy") "keep" }}true{{ end -}}
{{- end }}
