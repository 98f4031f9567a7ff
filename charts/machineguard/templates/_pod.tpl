{{/* What every pod of the chart has in common. */}}

{{- define "machineguard.podSettings" -}}
{{- with .Values.image.pullSecrets -}}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{ end -}}
enableServiceLinks: false
securityContext:
  # No UID: OpenShift assigns one, and elsewhere the image's own is not root.
  runAsNonRoot: true
  {{- /* Before OpenShift 4.11, the restricted SCC refuses any seccomp profile. */}}
  {{- if not (and (include "machineguard.onOpenShift" .) (semverCompare "<1.24.0-0" .Capabilities.KubeVersion.Version)) }}
  seccompProfile:
    type: RuntimeDefault
  {{- end }}
{{- with .Values.scheduling }}
{{- with .priorityClassName }}
priorityClassName: {{ . | quote }}
{{- end }}
nodeSelector:
  {{- merge (dict) .nodeSelector (dict "kubernetes.io/os" "linux") | toYaml | nindent 2 }}
tolerations:
  {{- toYaml .tolerations | nindent 2 }}
affinity:
  {{- if .affinity }}
  {{- toYaml .affinity | nindent 2 }}
  {{- else }}
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      {{- range list "master" "control-plane" }}
      - weight: 100
        preference:
          matchExpressions:
            - {key: node-role.kubernetes.io/{{ . }}, operator: Exists}
      {{- end }}
  {{- end }}
{{- end }}
{{- end }}

{{/*
A released chart has its image and digest in an annotation. As a value, the digest would outlive an
upgrade with --reuse-values, and would win over a tag that the user sets.
*/}}
{{- define "machineguard.image" -}}
{{- $published := index .Chart.Annotations "machineguard.io/image" -}}
{{- with .Values.image -}}
{{- if .digest }}{{ .repository }}@{{ .digest }}
{{- else if and (not .tag) (hasPrefix (printf "%s@" .repository) $published) }}{{ $published }}
{{- else }}{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}
{{- end -}}
{{- end -}}
{{- end }}

{{- define "machineguard.containerSettings" -}}
image: {{ include "machineguard.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end }}

{{- define "machineguard.probes" -}}
livenessProbe:
  httpGet: {path: /healthz, port: admin}
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: admin}
  periodSeconds: 5
  timeoutSeconds: 3
{{- end }}

{{/* The flags, environment and files by which a server reaches the cluster and the cloud. */}}

{{- define "machineguard.cloudArgs" -}}
{{ include "machineguard.familyArgs" (list . "*") }}
{{- include "machineguard.tenantArgs" . }}
- --log-level={{ .Values.logLevel }}
{{- range $flag, $value := dict "infra-id" .Values.cluster.infraId "platform" .Values.cluster.platform "region" .Values.cluster.region }}
{{- if $value }}
- {{ printf "--%s=%s" $flag $value | quote }}
{{- end }}
{{- end }}
{{- if .Values.aws.webIdentityToken.enabled }}
- --aws-web-identity-token-file={{ include "machineguard.tokenPath" . }}/token
{{- end }}
{{- if include "machineguard.readOnlySecret" . }}
- --aws-read-only-credentials=/etc/machineguard/aws-read-only/credentials
{{- end }}
{{- end }}

{{- define "machineguard.cloudEnv" -}}
# A pod on a control-plane node could otherwise borrow the node's role.
- {name: AWS_EC2_METADATA_DISABLED, value: "true"}
{{- range $name, $value := dict "HTTP_PROXY" .Values.proxy.httpProxy "HTTPS_PROXY" .Values.proxy.httpsProxy "NO_PROXY" .Values.proxy.noProxy }}
{{- if $value }}
- {name: {{ $name }}, value: {{ $value | quote }}}
{{- end }}
{{- end }}
{{- with include "machineguard.trustedCA" . | fromYaml }}
- {name: SSL_CERT_FILE, value: /etc/machineguard/trusted-ca/bundle.pem}
{{- if .optional }}
# The image's roots, without which a pod that starts before the injection would trust nothing.
- {name: SSL_CERT_DIR, value: /etc/ssl/certs}
{{- end }}
{{- end }}
{{- end }}

{{- define "machineguard.cloudMounts" -}}
{{- if .Values.aws.webIdentityToken.enabled }}
- {name: aws-token, mountPath: {{ include "machineguard.tokenPath" . }}, readOnly: true}
{{- end }}
{{- if include "machineguard.readOnlySecret" . }}
- {name: aws-read-only, mountPath: /etc/machineguard/aws-read-only, readOnly: true}
{{- end }}
{{- if include "machineguard.trustedCA" . }}
- {name: trusted-ca, mountPath: /etc/machineguard/trusted-ca, readOnly: true}
{{- end }}
{{- end }}

{{- define "machineguard.cloudVolumes" -}}
{{- if .Values.aws.webIdentityToken.enabled }}
- name: aws-token
  projected:
    sources:
      - serviceAccountToken:
          path: token
          audience: {{ .Values.aws.webIdentityToken.audience | quote }}
          expirationSeconds: 3600
{{- end }}
{{- with include "machineguard.readOnlySecret" . }}
- name: aws-read-only
  # Optional, so that the guard runs while these extra credentials are pending.
  secret: {secretName: {{ . | quote }}, optional: true}
{{- end }}
{{- with include "machineguard.trustedCA" . | fromYaml }}
- name: trusted-ca
  configMap:
    name: {{ .configMap | quote }}
    {{- if .optional }}
    optional: true
    {{- end }}
    items:
      - {key: {{ .key | quote }}, path: bundle.pem}
{{- end }}
{{- end }}
