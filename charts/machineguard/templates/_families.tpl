{{/*
The namespaces in which each family is guarded, as YAML. A family that is off has none, and one that
is guarded everywhere has "*" alone.
*/}}
{{- define "machineguard.families" -}}
{{- $families := dict -}}
{{- range $value, $family := dict "clusterApi" "cluster-api" "hypershift" "hypershift" -}}
  {{- with dig "namespaces" list (get $.Values $value | default dict) -}}
    {{- $_ := set $families $family (ternary (list "*") . (has "*" .)) -}}
  {{- end -}}
{{- end -}}
{{- $machineApi := .Values.machineApiNamespaces | default list -}}
{{- if and $families (eq (join "," $machineApi) "openshift-machine-api") -}}
  {{- if not (.Capabilities.APIVersions.Has "machine.openshift.io/v1beta1") -}}
    {{- /* Someone who renders for OpenShift by hand may have named only some of its APIs. */ -}}
    {{- if or (not (include "machineguard.onOpenShift" .)) (include "machineguard.seesCluster" .) -}}
      {{- $machineApi = list -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- dict "machineApi" $machineApi "tenants" $families | toYaml -}}
{{- end }}

{{/* Those of both tenant families, as JSON. */}}
{{- define "machineguard.tenantNamespaces" -}}
{{- $all := list -}}
{{- range (include "machineguard.families" . | fromYaml).tenants }}{{ $all = concat $all . }}{{ end -}}
{{- ternary (list "*") (uniq $all) (has "*" $all) | toJson -}}
{{- end }}

{{/* The other values about tenants as YAML, with the defaults that an older release's values lack. */}}
{{- define "machineguard.tenantValues" -}}
{{- $capa := dig "capa" dict (.Values.clusterApi | default dict) -}}
{{- $tenants := .Values.tenants | default dict -}}
capa:
  namespace: {{ $capa.namespace | default "" | quote }}
  controllerSecret: {{ $capa.controllerSecret | default "capa-manager-bootstrap-credentials" | quote }}
  staticSecrets: {{ dig "staticSecrets" (list "*") $capa | toJson }}
hostedCredentials:
  {{- range dig "credentials" list (.Values.hypershift | default dict) }}
  - {{ merge (dict) . (dict "secretNamespace" $.Release.Namespace) | toJson }}
  {{- end }}
secrets: {{ dig "secrets" (list "*") $tenants | toJson }}
identitySecrets: {{ $tenants.identitySecrets | default list | toJson }}
endpoints: {{ $tenants.endpoints | default list | toJson }}
maxConnections: {{ $tenants.maxConnections | default 256 | int }}
{{- end }}

{{/* Where CAPA runs. Empty if there is no sign of it, as for someone who uses only CAPO. */}}
{{- define "machineguard.capaNamespace" -}}
{{- $named := (include "machineguard.tenantValues" . | fromYaml).capa.namespace -}}
{{- if $named -}}
  {{- $named -}}
{{- else if include "machineguard.seesCluster" . -}}
  {{- if lookup "v1" "Namespace" "" "capa-system" }}capa-system{{ end -}}
{{- else if .Capabilities.APIVersions.Has "infrastructure.cluster.x-k8s.io/v1beta2/AWSCluster" -}}
  {{- /* OpenShift and HyperShift serve the kind too, but run CAPA elsewhere. */ -}}
  {{- if not (or (include "machineguard.onOpenShift" .) (.Capabilities.APIVersions.Has "hypershift.openshift.io/v1beta1")) }}capa-system{{ end -}}
{{- end -}}
{{- end }}

{{/* The flags by which a server reaches tenants' clouds. */}}
{{- define "machineguard.tenantArgs" -}}
{{- $tenants := (include "machineguard.families" . | fromYaml).tenants -}}
{{- $values := include "machineguard.tenantValues" . | fromYaml -}}
{{- if hasKey $tenants "cluster-api" }}
{{- with $values.capa.namespace }}
- --capa-namespace={{ . }}
{{- end }}
- --capa-secret={{ $values.capa.controllerSecret }}
{{- range $values.identitySecrets }}
- --identity-namespace={{ dir . }}
{{- end }}
{{- end }}
{{- if hasKey $tenants "hypershift" }}
{{- range $values.hostedCredentials }}
- --hosted-credentials={{ compact (list .namespace .cluster) | join "/" }}={{ .secretNamespace }}/{{ .secret }}
{{- end }}
{{- end }}
{{- if $tenants }}
{{- range $values.endpoints }}
- {{ printf "--tenant-endpoint=%s" . | quote }}
{{- end }}
- --max-cloud-connections={{ int $values.maxConnections }}
{{- end }}
{{- end }}

{{/* Not empty unless Helm only renders, as it does for Argo CD. */}}
{{- define "machineguard.seesCluster" -}}
{{- if lookup "v1" "Namespace" "" "kube-system" }}true{{ end -}}
{{- end }}

{{/* The flags that say what is guarded. Takes (list $ namespace), which stands in for "*". */}}
{{- define "machineguard.familyArgs" -}}
{{- $families := include "machineguard.families" (first .) | fromYaml -}}
{{- with $families.machineApi -}}
- --namespace={{ join "," . }}
{{- else -}}
- --no-machine-api
{{- end }}
{{- range $family, $namespaces := $families.tenants }}
{{- range $namespaces }}
- --tenant-namespace={{ $family }}={{ replace "*" (last $) . }}
{{- end }}
{{- end }}
{{- end }}

{{/* The kinds of a tenant family that are reviewed, in each version that machineguard reads. */}}
{{- define "machineguard.reviewedKinds" -}}
cluster-api:
  - group: cluster.x-k8s.io
    versions: [v1beta1, v1beta2]
    resources: [machinedeployments, machinesets, machines]
    scaled: [machinedeployments, machinesets]
  - group: controlplane.cluster.x-k8s.io
    versions: [v1beta1, v1beta2]
    resources: [kubeadmcontrolplanes]
    scaled: [kubeadmcontrolplanes]
  - group: infrastructure.cluster.x-k8s.io
    versions: [v1beta2]
    resources: [awsmachinetemplates, awsmachines]
  - group: infrastructure.cluster.x-k8s.io
    versions: [v1beta1, v1beta2]
    resources: [openstackmachinetemplates, openstackmachines]
hypershift:
  - group: hypershift.openshift.io
    versions: [v1beta1]
    resources: [nodepools]
    scaled: [nodepools]
{{- end }}

{{/* Fails for a namespace that does not exist. Takes (list $ value namespaces). */}}
{{- define "machineguard.requireNamespaces" -}}
{{- $root := first . -}}
{{- range without (last .) "*" $root.Release.Namespace -}}
  {{- if and (include "machineguard.seesCluster" $root) (not (lookup "v1" "Namespace" "" .)) -}}
    {{- /* If the release made it, an uninstall could delete it with its clusters. */ -}}
    {{- fail (printf "the namespace %q of %s does not exist, so machineguard cannot be given rights there. Create it with `kubectl create namespace %s`, or take it out of that value" . (index $ 1) .) -}}
  {{- end -}}
{{- end -}}
{{- end }}
