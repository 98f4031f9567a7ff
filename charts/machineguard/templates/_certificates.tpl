{{/*
The self-signed certificate, as YAML of base64 values. The stored CA is always kept, so that pods
and API servers never disagree about it. The certificate is kept until its renewal date, or until
the name or life that it should have changes.
*/}}
{{- define "machineguard.selfSigned" -}}
{{- $service := printf "%s-webhook" (include "machineguard.fullname" .) -}}
{{- $host := printf "%s.%s.svc" $service .Release.Namespace -}}
{{- $days := int .Values.certificates.selfSigned.validityDays -}}
{{- $stored := lookup "v1" "Secret" .Release.Namespace (printf "%s-tls" $service) | default dict -}}
{{- $data := $stored.data | default dict -}}
{{- $notes := dig "metadata" "annotations" dict $stored -}}
{{- $hasCA := and (get $data "ca.crt") (get $data "ca.key") -}}
{{- $issuedFor := printf "%s for %d days" $host $days -}}
{{- $layout := "2006-01-02T15:04:05Z" -}}
{{- $renewAfter := get $notes "machineguard.io/renew-after" -}}
{{- if not (and $hasCA (get $data "tls.crt") (eq (get $notes "machineguard.io/issued-for") $issuedFor) (lt (dateInZone $layout now "UTC") $renewAfter)) -}}
  {{- $ca := dict -}}
  {{- if $hasCA -}}
    {{- $ca = buildCustomCert (get $data "ca.crt") (get $data "ca.key") -}}
  {{- else -}}
    {{- $ca = genCA "machineguard" 10950 -}}
  {{- end -}}
  {{- $certificate := genSignedCert $service nil (list $host (printf "%s.cluster.local" $host)) $days $ca -}}
  {{- $data = dict "ca.crt" (b64enc $ca.Cert) "ca.key" (b64enc $ca.Key) "tls.crt" (b64enc $certificate.Cert) "tls.key" (b64enc $certificate.Key) -}}
  {{- $renewAfter = dateInZone $layout (now | dateModify (printf "%dh" (mul $days 12))) "UTC" -}}
{{- end -}}
{{- dict "data" $data "annotations" (dict "machineguard.io/issued-for" $issuedFor "machineguard.io/renew-after" $renewAfter) | toYaml -}}
{{- end }}

{{/* Each issuer has a Secret of its own, because none overwrites another's. */}}
{{- define "machineguard.tlsSecrets" -}}
{{- $service := printf "%s-webhook" (include "machineguard.fullname" .) -}}
selfSigned: {{ $service }}-tls
serviceCA: {{ $service }}-service-ca
certManager: {{ $service }}-issued
{{- end }}

{{- define "machineguard.tlsSecret" -}}
{{- get (include "machineguard.tlsSecrets" . | fromYaml) (include "machineguard.certificateMode" .) -}}
{{- end }}

{{/*
The mode in force. A change of issuer fails calls until the pods are replaced, so "auto" keeps the
one whose Secret the Deployment mounts or, if the Deployment was deleted, a stored self-signed one.
*/}}
{{- define "machineguard.certificateMode" -}}
{{- $mode := .Values.certificates.mode -}}
{{- if eq $mode "auto" -}}
  {{- $secrets := include "machineguard.tlsSecrets" . | fromYaml -}}
  {{- $mode = ternary "selfSigned" "serviceCA" (empty (include "machineguard.onOpenShift" .)) -}}
  {{- /* Cluster API comes with cert-manager, which unlike Helm's own CA also suits Argo CD. */ -}}
  {{- if and (eq $mode "selfSigned") (include "machineguard.families" . | fromYaml).tenants (.Capabilities.APIVersions.Has "cert-manager.io/v1") -}}
    {{- $mode = "certManager" -}}
  {{- end -}}
  {{- with lookup "apps/v1" "Deployment" .Release.Namespace (printf "%s-webhook" (include "machineguard.fullname" .)) -}}
    {{- range $volume := .spec.template.spec.volumes -}}
      {{- range $issuer, $secret := $secrets -}}
        {{- if eq $secret (dig "secret" "secretName" "" $volume) }}{{ $mode = $issuer }}{{ end -}}
      {{- end -}}
    {{- end -}}
  {{- else -}}
    {{- if lookup "v1" "Secret" .Release.Namespace $secrets.selfSigned }}{{ $mode = "selfSigned" }}{{ end -}}
  {{- end -}}
{{- end -}}
{{- $mode -}}
{{- end }}
