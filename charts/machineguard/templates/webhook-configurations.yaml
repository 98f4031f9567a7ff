{{- /* How a webhook is called. Takes (list $ path failurePolicy caBundle). */ -}}
{{- define "machineguard.webhookCall" -}}
{{- $root := first . -}}
admissionReviewVersions: [v1]
failurePolicy: {{ index . 2 }}
timeoutSeconds: {{ $root.Values.webhook.timeoutSeconds }}
# A review only reads, from the cluster and from the cloud.
sideEffects: None
matchPolicy: Equivalent
clientConfig:
  service:
    name: {{ include "machineguard.fullname" $root }}-webhook
    namespace: {{ $root.Release.Namespace | quote }}
    path: /{{ index . 1 }}
    port: {{ $root.Values.webhook.port }}
  {{- with index . 3 }}
  caBundle: {{ . }}
  {{- end }}
{{- end -}}

{{- /* The Secret is here because a generated certificate can be shared only within one file. */ -}}
{{- $name := include "machineguard.fullname" . -}}
{{- $mode := include "machineguard.certificateMode" . -}}
{{- $caBundle := "" -}}
{{- $annotations := dict -}}
{{- if eq $mode "selfSigned" -}}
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
{{- else if eq $mode "serviceCA" -}}
{{- $_ := set $annotations "service.beta.openshift.io/inject-cabundle" "true" -}}
{{- else -}}
{{- $_ := set $annotations "cert-manager.io/inject-ca-from" (printf "%s/%s-webhook" .Release.Namespace $name) -}}
{{- end }}

{{- /* The release writes its own policies while its pods may be down, so that must not fail closed. */}}
{{- $policiesApart := and .Values.policies (eq .Values.webhook.failurePolicy "Fail") }}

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
    {{- include "machineguard.webhookCall" (list $ $verb $.Values.webhook.failurePolicy $caBundle) | nindent 4 }}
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
    {{- if $policiesApart }}
  - name: policies.machineguard.io
    {{- include "machineguard.webhookCall" (list $ $verb "Ignore" $caBundle) | nindent 4 }}
    rules:
    {{- end }}
      - apiGroups: [machineguard.io]
        apiVersions: [v1alpha1]
        resources: [machinepolicies]
        operations: [CREATE, UPDATE]
        scope: Cluster
    {{- end }}
{{- end }}
