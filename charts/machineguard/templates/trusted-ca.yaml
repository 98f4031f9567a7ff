{{- /* It has no `data`, so no upgrade or sync takes away what OpenShift writes there. */ -}}
{{- if (include "machineguard.trustedCA" . | fromYaml).injected -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "machineguard.metadata" (list . "trusted-ca") | nindent 2 }}
    config.openshift.io/inject-trusted-cabundle: "true"
{{- end }}
