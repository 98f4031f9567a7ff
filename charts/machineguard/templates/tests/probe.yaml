{{- /* Where every namespace is guarded, the release's own stands for all. */ -}}
{{- define "machineguard.probeTenantGrants" -}}
{{- $probed := dict "cluster-api" "cluster.x-k8s.io/Machine" "hypershift" "hypershift.openshift.io/NodePool" -}}
{{- range $family, $namespaces := (include "machineguard.families" . | fromYaml).tenants }}
{{- $group := dir (get $probed $family) }}
{{- $kind := base (get $probed $family) }}
- namespaces: {{ toJson $namespaces | replace "*" $.Release.Namespace }}
  rules:
    - {apiGroups: [{{ $group }}], resources: [{{ lower $kind }}s], verbs: [create]}
{{- if not (or ($.Capabilities.APIVersions.Has (printf "%s/v1beta1" $group)) ($.Capabilities.APIVersions.Has (printf "%s/v1beta2" $group))) }}
# Until the family is installed, only a policy can show that calls arrive.
- namespaces: ["*"]
  rules:
    - {apiGroups: [machineguard.io], resources: [machinepolicies], verbs: [create]}
{{- end }}
{{- end }}
{{- end -}}

{{- /* A dry run needs the right to create, so this account exists only while `helm test` runs. */ -}}
{{- $hook := dict "helm.sh/hook" "test" "helm.sh/hook-weight" "-1" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded,hook-failed" -}}
{{ include "machineguard.account" (dict
  "root" .
  "component" "probe"
  "annotations" $hook
  "namespaceRules" "- {apiGroups: [machine.openshift.io], resources: [machines], verbs: [create]}"
  "tenantGrants" (include "machineguard.probeTenantGrants" .)
) }}
---
apiVersion: v1
kind: Pod
metadata:
  {{- include "machineguard.metadata" (list . "probe") | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  serviceAccountName: {{ include "machineguard.fullname" . }}-probe
  restartPolicy: Never
  {{- include "machineguard.podSettings" . | nindent 2 }}
  containers:
    - name: probe
      {{- include "machineguard.containerSettings" . | nindent 6 }}
      command: [machineguard]
      args:
        - probe
        {{- include "machineguard.familyArgs" (list . .Release.Namespace) | nindent 8 }}
      resources:
        requests: {cpu: 10m, memory: 32Mi}
