{{- $labels := merge (include "machineguard.labels" (list . "monitoring") | fromYaml) .Values.monitoring.labels -}}
{{- $metadata := dict "name" (include "machineguard.fullname" .) "namespace" .Release.Namespace "labels" $labels -}}
{{- if .Values.monitoring.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  selector:
    matchLabels:
      machineguard.io/release: {{ .Release.Name | quote }}
  endpoints:
    - port: admin
      interval: {{ .Values.monitoring.serviceMonitor.interval | quote }}
{{- end }}
{{- if .Values.monitoring.prometheusRule.enabled }}
{{- $rules := .Files.Get "files/alerts.yaml" | replace "RELEASE" $metadata.name | replace "NAMESPACE" .Release.Namespace | fromYaml }}
{{- if not .Values.reconciler.enabled }}
{{- range $group := $rules.groups }}
{{- $kept := list }}
{{- range $group.rules }}
{{- if ne .alert "MachineguardReconcilerFailing" }}{{ $kept = append $kept . }}{{ end }}
{{- end }}
{{- $_ := set $group "rules" $kept }}
{{- end }}
{{- end }}
{{- with $url := .Values.monitoring.prometheusRule.runbookUrl }}
{{- range $rules.groups }}
{{- range .rules }}
{{- $_ := set .annotations "runbook_url" (printf "%s#%s" $url (lower .alert)) }}
{{- end }}
{{- end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  {{- toYaml $rules | nindent 2 }}
{{- end }}
