{{- if eq (include "machineguard.certificateMode" .) "certManager" -}}
{{- $name := printf "%s-webhook" (include "machineguard.fullname" .) -}}
{{- $issuer := .Values.certificates.certManager.issuerRef -}}
{{- if not $issuer -}}
{{- $issuer = dict "kind" "Issuer" "name" (printf "%s-ca" $name) -}}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "machineguard.metadata" (list . "webhook" "root") | nindent 2 }}
spec:
  selfSigned: {}
---
# A CA that outlives its certificates, so that a renewal never races the new caBundle.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "machineguard.metadata" (list . "webhook" "ca") | nindent 2 }}
spec:
  isCA: true
  commonName: machineguard
  duration: 87600h
  secretName: {{ $name }}-ca
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: {{ $name }}-root}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "machineguard.metadata" (list . "webhook" "ca") | nindent 2 }}
spec:
  ca: {secretName: {{ $name }}-ca}
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "machineguard.metadata" (list . "webhook") | nindent 2 }}
spec:
  secretName: {{ include "machineguard.tlsSecret" . }}
  dnsNames: [{{ $name }}.{{ .Release.Namespace }}.svc]
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  issuerRef:
    {{- toYaml $issuer | nindent 4 }}
{{- end }}
