{{- /* Stops a release that could only fail half-way, before it writes anything. */ -}}
{{- $families := include "machineguard.families" . | fromYaml -}}
{{- if not $families.tenants -}}
  {{- if not $families.machineApi -}}
    {{- fail "there is nothing to guard: machineApiNamespaces, clusterApi.namespaces and hypershift.namespaces are all empty" -}}
  {{- end -}}
  {{- if not (.Capabilities.APIVersions.Has "machine.openshift.io/v1beta1") -}}
    {{- if and (include "machineguard.seesCluster" .) (not (lookup "v1" "Namespace" "" (first $families.machineApi))) -}}
      {{- fail "this cluster lacks OpenShift's Machine API. To guard Cluster API or HyperShift, name their namespaces in clusterApi.namespaces or hypershift.namespaces, as in --set 'clusterApi.namespaces={default}'" -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- range $family, $namespaces := $families.tenants -}}
  {{- $value := printf "%s.namespaces" (replace "-a" "A" $family) -}}
  {{- include "machineguard.requireNamespaces" (list $ $value $namespaces) -}}
{{- end -}}
{{- $values := include "machineguard.tenantValues" . | fromYaml -}}
{{- if hasKey $families.tenants "cluster-api" -}}
  {{- include "machineguard.requireNamespaces" (list . "clusterApi.capa.namespace" (compact (list $values.capa.namespace))) -}}
{{- end -}}
{{- $hosts := get $families.tenants "hypershift" | default list -}}
{{- range $values.hostedCredentials -}}
  {{- if and $hosts (not (or (has "*" $hosts) (has .namespace $hosts))) -}}
    {{- fail (printf "hypershift.credentials names the namespace %q, which hypershift.namespaces lacks" .namespace) -}}
  {{- end -}}
  {{- include "machineguard.requireNamespaces" (list $ "hypershift.credentials" (list .secretNamespace)) -}}
{{- end -}}
{{- range $values.identitySecrets -}}
  {{- include "machineguard.requireNamespaces" (list $ "tenants.identitySecrets" (list (dir .))) -}}
{{- end -}}
