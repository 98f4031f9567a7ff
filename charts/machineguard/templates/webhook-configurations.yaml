{{- /* How a webhook is called. Takes (list $ path failurePolicy caBundle matchPolicy). */ -}}
{{- define "machineguard.webhookCall" -}}
{{- $root := first . -}}
admissionReviewVersions: [v1]
failurePolicy: {{ index . 2 }}
timeoutSeconds: {{ $root.Values.webhook.timeoutSeconds }}
# A review only reads, from the cluster and from the cloud.
sideEffects: None
matchPolicy: {{ index . 4 }}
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

{{- /* Takes (list $ namespaces). */ -}}
{{- define "machineguard.namespaceSelector" -}}
namespaceSelector:
  matchExpressions:
    {{- /* Kubernetes labels every namespace with its name from 1.21; OpenShift has always labelled the Machine API's. */}}
    - key: {{ ternary "name" "kubernetes.io/metadata.name" (semverCompare "<1.21.0-0" (first .).Capabilities.KubeVersion.Version) }}
      operator: In
      values: {{ toJson (last .) }}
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
{{- $families := include "machineguard.families" . | fromYaml }}

{{- /* Only the Machine API's kinds are ever mutated. */}}
{{- range $verb := ternary (list "validate") (list "mutate" "validate") (empty $families.machineApi) }}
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
  {{- if $families.machineApi }}
  - name: {{ $verb }}.machineguard.io
    {{- include "machineguard.webhookCall" (list $ $verb $.Values.webhook.failurePolicy $caBundle "Equivalent") | nindent 4 }}
    {{- include "machineguard.namespaceSelector" (list $ $families.machineApi) | nindent 4 }}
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
    {{- end }}
  {{- end }}
  {{- if not $mutating }}
    {{- if or $policiesApart (not $families.machineApi) }}
  - name: policies.machineguard.io
    {{- include "machineguard.webhookCall" (list $ $verb (ternary "Ignore" $.Values.webhook.failurePolicy (not (empty $policiesApart))) $caBundle "Equivalent") | nindent 4 }}
    rules:
    {{- end }}
      - apiGroups: [machineguard.io]
        apiVersions: [v1alpha1]
        resources: [machinepolicies]
        operations: [CREATE, UPDATE]
        scope: Cluster
  {{- range $family, $namespaces := $families.tenants }}
  - name: {{ $family }}.machineguard.io
    {{- /*
    Never Fail: a user's own requests scale down and move clusters, so no exemption would do.
    Exact, because a failed conversion to another version refuses a request even under Ignore.
    */}}
    {{- include "machineguard.webhookCall" (list $ $verb "Ignore" $caBundle "Exact") | nindent 4 }}
    {{- if not (has "*" $namespaces) }}
    {{- include "machineguard.namespaceSelector" (list $ $namespaces) | nindent 4 }}
    {{- end }}
    rules:
      {{- range $kinds := get (include "machineguard.reviewedKinds" $ | fromYaml) $family }}
      - apiGroups: [{{ .group }}]
        apiVersions: {{ toJson .versions }}
        resources: {{ toJson .resources }}
        operations: [CREATE, UPDATE]
        scope: Namespaced
      {{- with .scaled }}
      - apiGroups: [{{ $kinds.group }}]
        apiVersions: {{ toJson $kinds.versions }}
        resources: [{{ join "/scale, " . }}/scale]
        operations: [UPDATE]
        scope: Namespaced
      {{- end }}
      {{- end }}
  {{- end }}
  {{- end }}
{{- end }}
