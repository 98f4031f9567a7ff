{{/* Rights for Cluster API and HyperShift, as tenantGrants of "machineguard.account". */}}

{{/* What the evaluator reads, in whichever binary it runs. */}}
{{- define "machineguard.evaluatorTenantGrants" -}}
{{- $tenants := (include "machineguard.families" . | fromYaml).tenants -}}
{{- $values := include "machineguard.tenantValues" . | fromYaml -}}
{{- with get $tenants "cluster-api" }}
- namespaces: {{ toJson . }}
  rules:
    - apiGroups: [cluster.x-k8s.io]
      resources: [clusters, machinedeployments, machinesets, machines]
      verbs: [get, list, watch]
    - apiGroups: [controlplane.cluster.x-k8s.io]
      resources: [kubeadmcontrolplanes]
      verbs: [get, list, watch]
    - apiGroups: [infrastructure.cluster.x-k8s.io]
      resources: [awsclusters, awsmachinetemplates, awsmachines, openstackclusters, openstackmachinetemplates, openstackmachines]
      verbs: [get, list, watch]
- namespaces: ["*"]
  rules:
    - apiGroups: [infrastructure.cluster.x-k8s.io]
      resources: [awsclustercontrolleridentities, awsclusterstaticidentities, awsclusterroleidentities, openstackclusteridentities]
      verbs: [get, list, watch]
    # Identities choose namespaces by their labels.
    - apiGroups: [""]
      resources: [namespaces]
      {{- if not (has "*" .) }}
      resourceNames: {{ toJson . }}
      {{- end }}
      verbs: [get, list, watch]
{{- range $values.identitySecrets }}
{{- include "machineguard.secretGrant" (list (list (dir .)) (list (base .))) }}
{{- end }}
{{- $capa := include "machineguard.capaNamespace" $ }}
{{- /* OpenShift runs a CAPA of its own there. */}}
{{- $homes := compact (list $capa (ternary "openshift-cluster-api" "" (has "openshift-cluster-api" .))) }}
{{- include "machineguard.secretGrant" (list $homes (prepend $values.capa.staticSecrets $values.capa.controllerSecret)) }}
{{- /* That namespace may not exist, so a Role there could fail the install. */}}
{{- if and (has "*" .) (include "machineguard.families" $ | fromYaml).machineApi }}
{{- include "machineguard.secretGrant" (list (list "*") (list $values.capa.controllerSecret)) }}
{{- end }}
{{- end }}
{{- with get $tenants "hypershift" }}
- namespaces: {{ toJson . }}
  rules:
    - apiGroups: [hypershift.openshift.io]
      resources: [hostedclusters, nodepools]
      verbs: [get, list, watch]
{{- range $values.hostedCredentials }}
{{- include "machineguard.secretGrant" (list (list .secretNamespace) (list .secret)) }}
{{- end }}
{{- end }}
{{- with $tenants }}
{{- include "machineguard.secretGrant" (list (include "machineguard.tenantNamespaces" $ | fromJsonArray) $values.secrets) }}
{{- end }}
{{- end }}

{{/* Takes (list namespaces names), where the name "*" is every Secret. */}}
{{- define "machineguard.secretGrant" -}}
{{- if last . }}
- namespaces: {{ first . | uniq | toJson }}
  rules:
    - apiGroups: [""]
      resources: [secrets]
      {{- if not (has "*" (last .)) }}
      resourceNames: {{ last . | uniq | toJson }}
      {{- end }}
      verbs: [get, watch]
{{- end }}
{{- end }}

{{- define "machineguard.reconcilerTenantGrants" -}}
{{ include "machineguard.evaluatorTenantGrants" . }}
{{- with include "machineguard.tenantNamespaces" . | fromJsonArray }}
- namespaces: {{ toJson . }}
  rules:
    - apiGroups: [""]
      resources: [events]
      verbs: [list]
    {{- if $.Values.reconciler.reports }}
    - apiGroups: [openreports.io]
      resources: [reports]
      verbs: [list, create, patch, delete]
    {{- end }}
# What else may account for a cloud resource. Another namespace can use the same account.
- namespaces: ["*"]
  rules:
    - apiGroups: [cluster.x-k8s.io]
      resources: [machinepools]
      verbs: [list]
    - apiGroups: [infrastructure.cluster.x-k8s.io]
      resources: [awsclusters, openstackclusters, openstackservers]
      verbs: [list]
{{- end }}
{{- end }}
