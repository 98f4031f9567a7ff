{{/* Which of the monitoring objects are wanted, as YAML. */}}
{{- define "machineguard.monitoring" -}}
{{- with .Values.monitoring -}}
{{- $alertingRule := toString (dig "alertingRule" "enabled" "auto" .) -}}
{{- if and (eq $alertingRule "auto") (not .prometheusRule.enabled) }}{{ $alertingRule = false }}{{ end -}}
{{- /* Without a scrape, the alerts about absent metrics would fire for ever. */ -}}
{{- $prometheusRule := toString .prometheusRule.enabled -}}
{{- if and (eq $prometheusRule "auto") (not .serviceMonitor.enabled) }}{{ $prometheusRule = false }}{{ end -}}
serviceMonitor: {{ include "machineguard.switchedOn" (list $ .serviceMonitor.enabled "monitoring.coreos.com/v1") }}
prometheusRule: {{ include "machineguard.switchedOn" (list $ $prometheusRule "monitoring.coreos.com/v1") }}
alertingRule: {{ include "machineguard.switchedOn" (list $ $alertingRule "monitoring.openshift.io/v1/AlertingRule") }}
{{- end -}}
{{- end }}

{{/*
The groups of the "prometheusRule" or of the "alertingRule". Takes (list $ which).

OpenShift confines a PrometheusRule to the series of its own namespace, which the API server's are
not. It also ignores it until user workload monitoring is on. An AlertingRule has neither limit,
but sees only the platform's metrics.
*/}}
{{- define "machineguard.alerts" -}}
{{- $root := first . -}}
{{- $homes := dict "MachineguardNoPodAvailable" "alertingRule" -}}
{{- if (include "machineguard.monitoring" $root | fromYaml).alertingRule }}{{ $_ := set $homes "MachineguardFailingOpen" "alertingRule" }}{{ end -}}
{{- if not $root.Values.reconciler.enabled }}{{ $_ := set $homes "MachineguardReconcilerFailing" "none" }}{{ end -}}
{{- $file := $root.Files.Get "files/alerts.yaml" | replace "RELEASE" (include "machineguard.fullname" $root) | replace "NAMESPACE" $root.Release.Namespace | fromYaml -}}
{{- range $group := $file.groups -}}
  {{- $kept := list -}}
  {{- range $rule := $group.rules -}}
    {{- with $root.Values.monitoring.prometheusRule.runbookUrl -}}
      {{- $_ := set $rule.annotations "runbook_url" (printf "%s#%s" . (lower $rule.alert)) -}}
    {{- end -}}
    {{- if eq (get $homes $rule.alert | default "prometheusRule") (last $) }}{{ $kept = append $kept $rule }}{{ end -}}
  {{- end -}}
  {{- $_ := set $group "rules" $kept -}}
{{- end -}}
{{- toYaml $file -}}
{{- end }}
