{{/* Short enough for the longest suffix to fit in 63 characters. */}}
{{- define "machineguard.fullname" -}}
{{- $default := ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) (contains .Chart.Name .Release.Name) -}}
{{- default $default .Values.fullnameOverride | trunc 42 | trimSuffix "-" -}}
{{- end }}

{{/* Takes (list $ component). */}}
{{- define "machineguard.selector" -}}
{{- $root := first . -}}
app.kubernetes.io/name: {{ $root.Chart.Name }}
app.kubernetes.io/instance: {{ $root.Release.Name | quote }}
app.kubernetes.io/component: {{ index . 1 }}
{{- end }}

{{/* Takes (list $ component). */}}
{{- define "machineguard.labels" -}}
{{- $root := first . -}}
{{- $own := include "machineguard.selector" . | fromYaml -}}
{{- /* Argo CD may overwrite app.kubernetes.io/instance, so objects are found by this one. */ -}}
{{- $_ := set $own "machineguard.io/release" $root.Release.Name -}}
{{- $_ := set $own "app.kubernetes.io/version" $root.Chart.AppVersion -}}
{{- $_ := set $own "app.kubernetes.io/managed-by" $root.Release.Service -}}
{{- $_ := set $own "helm.sh/chart" (printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_") -}}
{{- merge $own $root.Values.commonLabels | toYaml -}}
{{- end }}

{{/* Name, namespace and labels. Takes (list $ component), then optionally a suffix for the name. */}}
{{- define "machineguard.metadata" -}}
{{- $root := first . -}}
name: {{ prepend (rest .) (include "machineguard.fullname" $root) | join "-" }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "machineguard.labels" . | nindent 2 }}
{{- end }}

{{- define "machineguard.protectionSecret" -}}
{{- with .Values.reconciler.protectImages -}}
{{- if .credentialsSecret -}}
{{- .credentialsSecret -}}
{{- else if .credentialsRequest -}}
{{- include "machineguard.fullname" $ }}-aws-protect-images
{{- end -}}
{{- end -}}
{{- end }}

{{- define "machineguard.readOnlySecret" -}}
{{- with .Values.aws.readOnlyCredentials -}}
{{- if and .credentialsRequest.enabled .credentialsRequest.roleArn -}}
{{- /* A name of its own, since Helm cannot take over a Secret that the operator wrote. */ -}}
{{- include "machineguard.fullname" $ }}-aws-read-only-role
{{- else -}}
{{- .secretName | default (ternary (printf "%s-aws-read-only" (include "machineguard.fullname" $)) "" .credentialsRequest.enabled) -}}
{{- end -}}
{{- end -}}
{{- end }}

{{/*
Not empty on OpenShift. It goes by the served APIs alone, which Argo CD passes on. The second is a
CRD, so it is still served while OpenShift's own API server is down.
*/}}
{{- define "machineguard.onOpenShift" -}}
{{- if or (.Capabilities.APIVersions.Has "security.openshift.io/v1") (.Capabilities.APIVersions.Has "operator.openshift.io/v1/ServiceCA") }}true{{ end -}}
{{- end }}

{{/* Not empty if a value is true, or is "auto" on an OpenShift that serves an API. Takes (list $ value api). */}}
{{- define "machineguard.switchedOn" -}}
{{- $root := first . -}}
{{- $value := toString (index . 1) -}}
{{- if or (eq $value "true") (and (eq $value "auto") (include "machineguard.onOpenShift" $root) ($root.Capabilities.APIVersions.Has (index . 2))) }}true{{ end -}}
{{- end }}

{{/* The bundle of trusted CAs as YAML, if there is one. */}}
{{- define "machineguard.trustedCA" -}}
{{- with .Values.trustedCA -}}
{{- if .configMap -}}
{{- dict "configMap" .configMap "key" .key | toYaml -}}
{{- else if include "machineguard.switchedOn" (list $ .inject "config.openshift.io/v1") -}}
{{- $name := printf "%s-trusted-ca" (include "machineguard.fullname" $) -}}
{{- dict "configMap" $name "key" "ca-bundle.crt" "injected" true "optional" (eq (toString .inject) "auto") | toYaml -}}
{{- end -}}
{{- end -}}
{{- end }}

{{- define "machineguard.tokenPath" -}}
/var/run/secrets/openshift/serviceaccount
{{- end }}
