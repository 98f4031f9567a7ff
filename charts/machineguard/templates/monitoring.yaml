{{- $wanted := include "machineguard.monitoring" . | fromYaml -}}
{{- $labels := merge (include "machineguard.labels" (list . "monitoring") | fromYaml) .Values.monitoring.labels -}}
{{- $metadata := dict "name" (include "machineguard.fullname" .) "namespace" .Release.Namespace "labels" $labels -}}
{{- if $wanted.serviceMonitor }}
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
{{- if $wanted.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  {{- include "machineguard.alerts" (list . "prometheusRule") | nindent 2 }}
{{- end }}
{{- if $wanted.alertingRule }}
---
apiVersion: monitoring.openshift.io/v1
kind: AlertingRule
metadata:
  {{- merge (dict "namespace" "openshift-monitoring") $metadata | toYaml | nindent 2 }}
spec:
  {{- include "machineguard.alerts" (list . "alertingRule") | nindent 2 }}
{{- end }}
