{{- /* A template, because Helm never upgrades what is in crds/. Kept, because deleting it would delete every policy. */ -}}
{{- $crd := .Files.Get "files/crd.json" | fromJson -}}
{{- $_ := set $crd.metadata "labels" (include "machineguard.labels" (list . "policy") | fromYaml) -}}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep") -}}
{{ toYaml $crd }}
