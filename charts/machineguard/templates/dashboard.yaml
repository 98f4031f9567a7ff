{{- $settings := .Values.monitoring.dashboard | default dict -}}
{{- if $settings.enabled -}}
{{- $metadata := include "machineguard.metadata" (list . "dashboard") | fromYaml -}}
{{- $_ := set $metadata "namespace" ($settings.namespace | default .Release.Namespace) -}}
{{- $_ := merge $metadata.labels ($settings.labels | default dict) (dict "grafana_dashboard" "1") -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- toYaml $metadata | nindent 2 }}
data:
  machineguard.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
