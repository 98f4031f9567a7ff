{{ include "machineguard.account" (dict
  "root" .
  "component" "webhook"
  "clusterRules" (include "machineguard.evaluatorClusterRules" .)
  "namespaceRules" (include "machineguard.evaluatorNamespaceRules" .)
  "tenantGrants" (include "machineguard.evaluatorTenantGrants" .)
) }}
