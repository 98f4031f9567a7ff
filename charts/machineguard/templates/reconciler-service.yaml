{{- if .Values.reconciler.enabled -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "machineguard.metadata" (list . "reconciler") | nindent 2 }}
spec:
  # Only for Prometheus to find the pods.
  clusterIP: None
  selector:
    {{- include "machineguard.selector" (list . "reconciler") | nindent 4 }}
  ports:
    - {name: admin, port: {{ .Values.reconciler.adminPort }}, targetPort: admin}
{{- end }}
