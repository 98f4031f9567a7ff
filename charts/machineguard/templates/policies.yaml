{{- /*
Helm refuses a manifest with a kind that the cluster does not serve yet. So in the one revision
that also creates the CRD, hooks write the policies, and the next revision takes them over.
`helm template` sees no cluster and needs no hooks: Argo CD orders a CRD and its objects itself.
*/ -}}
{{- $served := .Capabilities.APIVersions.Has "machineguard.io/v1alpha1" -}}
{{- $byHooks := and .Values.policies (not $served) (lookup "v1" "Namespace" "" "kube-system") -}}

{{- $entries := dict }}
{{- range .Values.policies }}
  {{- if hasKey $entries .metadata.name }}{{ fail (printf "policies has two entries named %q" .metadata.name) }}{{ end }}
  {{- $_ := set $entries .metadata.name . }}
  {{- if $byHooks }}
    {{- include "machineguard.writePolicy" (list $ . "post-install,post-upgrade,post-rollback" "0") }}
    {{- if not (include "machineguard.isKept" .) }}
      {{- include "machineguard.deletePolicy" (list $ .metadata.name "post-delete") }}
    {{- end }}
  {{- else }}
    {{- /* The later wave waits until the webhook is ready to check the policy. */}}
    {{- include "machineguard.policy" (list $ . (dict "argocd.argoproj.io/sync-wave" "1")) }}
  {{- end }}
{{- end }}

{{- /* Helm neither prunes what a hook wrote nor, in version 3, changes it while taking it over. */}}
{{- if $served }}
{{- range (lookup "machineguard.io/v1alpha1" "MachinePolicy" "" "").items }}
  {{- $name := .metadata.name }}
  {{- $notes := .metadata.annotations | default dict }}
  {{- $mark := get $notes "machineguard.io/written-by-hook" }}
  {{- $ours := and (eq (get $notes "meta.helm.sh/release-name") $.Release.Name) (eq (get $notes "meta.helm.sh/release-namespace") $.Release.Namespace) }}
  {{- if and $ours (hasPrefix (printf "%s/" $name) $mark) }}
    {{- $entry := get $entries $name }}
    {{- if not $entry }}
      {{- /* Only once the rest has succeeded, as Helm prunes. */}}
      {{- if not (include "machineguard.isKept" .) }}
        {{- include "machineguard.deletePolicy" (list $ $name "post-upgrade") }}
      {{- end }}
    {{- else if ne $mark (include "machineguard.policyMark" $entry) }}
      {{- /* A copy goes first. It stops an invalid change, and is in force while the policy is replaced. */}}
      {{- $trial := dict "metadata" (dict "name" (printf "%s.helm-trial" $name)) "spec" $entry.spec }}
      {{- include "machineguard.writePolicy" (list $ $trial "pre-upgrade" "-1") }}
      {{- include "machineguard.writePolicy" (list $ $entry "pre-upgrade" "0") }}
      {{- include "machineguard.deletePolicy" (list $ $trial.metadata.name "pre-upgrade,post-delete") }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
