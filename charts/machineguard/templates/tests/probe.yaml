{{- /* A dry run needs the right to create, so this account exists only while `helm test` runs. */ -}}
{{- $hook := dict "helm.sh/hook" "test" "helm.sh/hook-weight" "-1" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded,hook-failed" -}}
{{ include "machineguard.account" (dict
  "root" .
  "component" "probe"
  "annotations" $hook
  "namespaceRules" "- {apiGroups: [machine.openshift.io], resources: [machines], verbs: [create]}"
) }}
---
apiVersion: v1
kind: Pod
metadata:
  {{- include "machineguard.metadata" (list . "probe") | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  serviceAccountName: {{ include "machineguard.fullname" . }}-probe
  restartPolicy: Never
  {{- include "machineguard.podSettings" . | nindent 2 }}
  containers:
    - name: probe
      {{- include "machineguard.containerSettings" . | nindent 6 }}
      command: [machineguard]
      args:
        - probe
        - --namespace={{ join "," .Values.machineApiNamespaces }}
      resources:
        requests: {cpu: 10m, memory: 32Mi}
