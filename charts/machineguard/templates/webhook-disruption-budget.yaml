{{- /* A budget over a single pod would only block node drains. */ -}}
{{- if gt (int .Values.webhook.replicas) 1 -}}
{{- $version := .Capabilities.KubeVersion.Version -}}
apiVersion: policy/{{ ternary "v1beta1" "v1" (semverCompare "<1.21.0-0" $version) }}
kind: PodDisruptionBudget
metadata:
  {{- include "machineguard.metadata" (list . "webhook") | nindent 2 }}
spec:
  maxUnavailable: 1
  {{- if semverCompare ">=1.27.0-0" $version }}
  # A broken guard must not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  {{- end }}
  selector:
    matchLabels:
      {{- include "machineguard.selector" (list . "webhook") | nindent 6 }}
{{- end }}
