apiVersion: v1
kind: Service
metadata:
  {{- include "machineguard.metadata" (list . "webhook") | nindent 2 }}
  {{- if eq (include "machineguard.certificateMode" .) "serviceCA" }}
  annotations:
    service.beta.openshift.io/serving-cert-secret-name: {{ include "machineguard.tlsSecret" . }}
  {{- end }}
spec:
  selector:
    {{- include "machineguard.selector" (list . "webhook") | nindent 4 }}
  ports:
    - {name: https, port: {{ .Values.webhook.port }}, targetPort: https}
    - {name: admin, port: {{ .Values.webhook.adminPort }}, targetPort: admin}
