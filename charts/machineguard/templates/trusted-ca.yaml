{{- if and .Values.trustedCA.inject (not .Values.trustedCA.configMap) -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "machineguard.metadata" (list . "trusted-ca") | nindent 2 }}
    config.openshift.io/inject-trusted-cabundle: "true"
{{- end }}
