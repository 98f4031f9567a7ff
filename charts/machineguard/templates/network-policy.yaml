{{- if .Values.networkPolicy.enabled -}}
# Egress is left open: the cloud's addresses are not known here. Ports are numbers, because not
# every network plugin resolves their names.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "machineguard.metadata" (list . "network") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- omit (include "machineguard.selector" (list . "any") | fromYaml) "app.kubernetes.io/component" | toYaml | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    # From anywhere, because no portable selector matches an API server on the host network.
    - ports:
        - {protocol: TCP, port: {{ .Values.webhook.port }}}
    - ports:
        - {protocol: TCP, port: {{ .Values.webhook.adminPort }}}
        {{- if .Values.reconciler.enabled }}
        - {protocol: TCP, port: {{ .Values.reconciler.adminPort }}}
        {{- end }}
      {{- with .Values.networkPolicy.metricsFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
