{{- /* The Secret is here because a generated certificate can be shared only within one file. */ -}}
{{- $name := include "machineguard.fullname" . -}}
{{- $caBundle := "" -}}
{{- $annotations := dict -}}
{{- if eq .Values.certificates.mode "selfSigned" -}}
{{- $tls := include "machineguard.selfSigned" . | fromYaml -}}
{{- $caBundle = get $tls.data "ca.crt" }}
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  {{- include "machineguard.metadata" (list . "webhook" "tls") | nindent 2 }}
  annotations:
    {{- toYaml $tls.annotations | nindent 4 }}
data:
  {{- toYaml $tls.data | nindent 2 }}
{{- else if eq .Values.certificates.mode "serviceCA" -}}
{{- $_ := set $annotations "service.beta.openshift.io/inject-cabundle" "true" -}}
{{- else -}}
{{- $_ := set $annotations "cert-manager.io/inject-ca-from" (printf "%s/%s-webhook" .Release.Namespace $name) -}}
{{- end }}

{{- range $verb := list "mutate" "validate" }}
{{- $mutating := eq $verb "mutate" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ ternary "Mutating" "Validating" $mutating }}WebhookConfiguration
metadata:
  {{- /* Mutators run in name order, and the stock one, machine-api, deletes the unknown keys that we warn of. */}}
  name: {{ ternary "00-" "" $mutating }}{{ $name }}
  labels:
    {{- include "machineguard.labels" (list $ "webhook") | nindent 4 }}
  {{- with $annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
webhooks:
  - name: {{ $verb }}.machineguard.io
    admissionReviewVersions: [v1]
    failurePolicy: {{ $.Values.webhook.failurePolicy }}
    timeoutSeconds: {{ $.Values.webhook.timeoutSeconds }}
    # A review only reads, from the cluster and from the cloud.
    sideEffects: None
    matchPolicy: Equivalent
    clientConfig:
      service:
        name: {{ $name }}-webhook
        namespace: {{ $.Release.Namespace | quote }}
        path: /{{ $verb }}
        port: {{ $.Values.webhook.port }}
      {{- with $caBundle }}
      caBundle: {{ . }}
      {{- end }}
    namespaceSelector:
      matchExpressions:
        {{- /* Kubernetes labels every namespace with its name from 1.21; OpenShift has always labelled this one. */}}
        - key: {{ ternary "name" "kubernetes.io/metadata.name" (semverCompare "<1.21.0-0" $.Capabilities.KubeVersion.Version) }}
          operator: In
          values: {{ toJson $.Values.machineApiNamespaces }}
    {{- if $mutating }}
    reinvocationPolicy: IfNeeded
    rules:
      - apiGroups: [machine.openshift.io]
        apiVersions: [v1beta1]
        resources: [machines]
        # An update may leave a Machine with no annotation, which crashes old controllers.
        operations: [CREATE, UPDATE]
        scope: Namespaced
      - apiGroups: [machine.openshift.io]
        apiVersions: [v1beta1]
        resources: [machinesets]
        operations: [CREATE]
        scope: Namespaced
    {{- else }}
    rules:
      - apiGroups: [machine.openshift.io]
        apiVersions: [v1beta1]
        resources: [machines]
        operations: [CREATE, UPDATE, DELETE]
        scope: Namespaced
      - apiGroups: [machine.openshift.io]
        apiVersions: [v1beta1]
        resources: [machinesets]
        operations: [CREATE, UPDATE]
        scope: Namespaced
      - apiGroups: [machine.openshift.io]
        apiVersions: [v1beta1]
        resources: [machinesets/scale]
        operations: [UPDATE]
        scope: Namespaced
      - apiGroups: [machine.openshift.io]
        apiVersions: [v1]
        resources: [controlplanemachinesets]
        operations: [CREATE, UPDATE]
        scope: Namespaced
      - apiGroups: [machineguard.io]
        apiVersions: [v1alpha1]
        resources: [machinepolicies]
        operations: [CREATE, UPDATE]
        scope: Cluster
    {{- end }}
{{- end }}
