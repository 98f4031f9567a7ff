# values.schema.json and the table in README.md are generated from this file by
# scripts/chart-docs. "# --" starts a value's description, and "# @schema" adds to its schema.
# `helm upgrade --reuse-values` keeps an older chart's values in place of this file. So a new
# value is marked "# @optional", and the templates supply its default.

# -- The namespaces in which OpenShift's Machine API is guarded, and its Secrets are read. Each must exist. On a cluster without that API, the default is dropped once another family is on.
# @schema {"uniqueItems": true, "items": {"type": "string", "pattern": "^[a-z0-9][a-z0-9-]*$"}}
machineApiNamespaces: [openshift-machine-api]

clusterApi:
  # -- The namespaces in which Cluster API is guarded. Each must exist. `["*"]` means all, and none means off.
  # @schema {"uniqueItems": true, "items": {"type": "string", "pattern": "^(\\*|[a-z0-9][a-z0-9-]*)$"}}
  # @optional
  namespaces: []
  capa:
    # -- Where the AWS provider runs, and keeps the Secrets of its identities. Empty means `capa-system`, if the cluster has it.
    # @schema {"pattern": "^([a-z0-9][a-z0-9-]*)?$"}
    # @optional
    namespace: ""
    # -- The Secret there with the credentials of the controller identity.
    # @schema {"pattern": "^[a-z0-9][a-z0-9.-]*$"}
    # @optional
    controllerSecret: capa-manager-bootstrap-credentials
    # -- The Secrets there that may be read for static identities. `["*"]` means any.
    # @schema {"uniqueItems": true, "items": {"type": "string", "pattern": "^(\\*|[a-z0-9][a-z0-9.-]*)$"}}
    # @optional
    staticSecrets: ["*"]

hypershift:
  # -- The namespaces of the HostedClusters whose NodePools are guarded. Each must exist. `["*"]` means all, and none means off.
  # @schema {"uniqueItems": true, "items": {"type": "string", "pattern": "^(\\*|[a-z0-9][a-z0-9-]*)$"}}
  # @optional
  namespaces: []
  # -- Cloud credentials for HostedClusters, as `{namespace: …, secret: …}`. On AWS the cloud is not asked without them. `cluster` limits an entry to one HostedCluster, and `secretNamespace` defaults to the release's.
  # @schema {"items": {"type": "object", "required": ["namespace", "secret"], "additionalProperties": false, "properties": {"namespace": {"type": "string", "pattern": "^[a-z0-9][a-z0-9-]*$"}, "cluster": {"type": "string", "pattern": "^[a-z0-9][a-z0-9.-]*$"}, "secret": {"type": "string", "pattern": "^[a-z0-9][a-z0-9.-]*$"}, "secretNamespace": {"type": "string", "pattern": "^[a-z0-9][a-z0-9-]*$"}}}}
  # @optional
  credentials: []

tenants:
  # -- The Secrets that may be read in the namespaces of `clusterApi` and `hypershift`. `["*"]` means any. Only OpenStack keeps credentials there, so on AWS set `[]`.
  # @schema {"uniqueItems": true, "items": {"type": "string", "pattern": "^(\\*|[a-z0-9][a-z0-9.-]*)$"}}
  # @optional
  secrets: ["*"]
  # -- The Secrets of OpenStackClusterIdentities that are in other namespaces, as `NAMESPACE/NAME` or `NAMESPACE/*`.
  # @schema {"uniqueItems": true, "items": {"type": "string", "pattern": "^[a-z0-9][a-z0-9-]*/(\\*|[a-z0-9][a-z0-9.-]*)$"}}
  # @optional
  identitySecrets: []
  # -- What a tenant's `clouds.yaml` may lead to, beside HTTPS at public addresses: hosts, `*.DOMAIN`, addresses or CIDRs. List a private OpenStack here.
  # @schema {"uniqueItems": true, "items": {"type": "string", "pattern": "^[A-Za-z0-9*.:-]+(/[0-9]+)?$"}}
  # @optional
  endpoints: []
  # -- How many cloud accounts a pod stays logged in to, counting each region.
  # @schema {"minimum": 1, "maximum": 100000}
  # @optional
  maxConnections: 256

# -- Turn every denial into a warning, for a first roll-out.
warnOnly: false

# -- More users who are warned but never denied. A `*` matches any text.
# @schema {"items": {"type": "string", "minLength": 1}}
controllers: []

# -- MachinePolicies to install with the release. Each entry is a manifest with `metadata.name` and `spec`.
# @schema {"items": {"type": "object", "required": ["metadata", "spec"], "additionalProperties": false, "properties": {"apiVersion": {"const": "machineguard.io/v1alpha1"}, "kind": {"const": "MachinePolicy"}, "metadata": {"type": "object", "required": ["name"], "additionalProperties": false, "properties": {"name": {"type": "string", "pattern": "^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$", "maxLength": 240}, "labels": {"type": "object", "additionalProperties": {"type": "string"}}, "annotations": {"type": "object", "additionalProperties": {"type": "string"}}}}, "spec": {"type": "object"}}}}
policies: []

# -- The level of the JSON log.
# @schema {"enum": ["error", "warn", "info", "debug", "trace"]}
logLevel: info

# -- The address that the pods listen on; `[::]` in an IPv6 cluster.
# @schema {"pattern": "^([0-9.]+|\\[[0-9a-f:]+\\])$"}
listenAddress: 0.0.0.0

# -- Replaces the release-based name of every resource.
# @schema {"pattern": "^([a-z][a-z0-9-]*)?$"}
fullnameOverride: ""

# -- Labels for every resource.
# @schema {"additionalProperties": {"type": "string"}}
commonLabels: {}

image:
  # -- The image. A released chart names the published one. With the chart of a checkout, name the one that you built and pushed.
  # @schema {"minLength": 1}
  repository: machineguard
  # -- The image's tag. Empty means the chart's `appVersion`, which a released chart pins by digest.
  tag: ""
  # -- A digest, as `sha256:…`. It wins over the tag.
  # @schema {"pattern": "^(sha256:[0-9a-f]{64})?$"}
  digest: ""
  # -- When the kubelet pulls. The default lets a pod restart while the registry is down.
  # @schema {"enum": ["Always", "IfNotPresent", "Never"]}
  pullPolicy: IfNotPresent
  # -- Pull Secrets, as `{name: …}`.
  pullSecrets: []

cluster:
  # -- The infrastructure name, where no Infrastructure object gives it.
  infraId: ""
  # -- The platform, where no Infrastructure object gives it.
  # @schema {"enum": ["", "aws", "openstack"]}
  platform: ""
  # -- The AWS region, where no Infrastructure object gives it.
  region: ""

scheduling:
  # -- The pods' priority. It is high because machineguard is most needed when the cluster is short of nodes.
  priorityClassName: system-cluster-critical
  # -- Required node labels.
  # @schema {"additionalProperties": {"type": "string"}}
  nodeSelector: {}
  # -- The pods' affinity. Empty prefers control-plane nodes, which do not depend on the Machines being guarded.
  affinity: {}
  # -- The pods' tolerations. The default tolerates control-plane nodes.
  tolerations:
    - {key: node-role.kubernetes.io/master, operator: Exists, effect: NoSchedule}
    - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}

webhook:
  # -- The number of webhook pods. With more than one, a PodDisruptionBudget keeps all but one running.
  # @schema {"minimum": 1}
  replicas: 2
  # -- What the API server does while machineguard is down. `Ignore` admits requests unchecked. With `Fail`, no Machine can be created, changed or deleted. Cluster API and HyperShift always have `Ignore`.
  # @schema {"enum": ["Ignore", "Fail"]}
  failurePolicy: Ignore
  # -- How long the API server waits for a verdict.
  # @schema {"minimum": 1, "maximum": 30}
  timeoutSeconds: 5
  # -- How long a review waits for the cloud. It always ends inside `timeoutSeconds`.
  # @schema {"pattern": "^[0-9]+(ms|s)$"}
  cloudTimeout: 3s
  # -- How often the cloud's answers about stored MachineSets are reloaded. `0s` means never.
  # @schema {"pattern": "^[0-9]+(s|m)$"}
  refreshInterval: 40s
  # -- How long a stopping pod keeps serving while its endpoint is withdrawn.
  # @schema {"minimum": 0, "maximum": 300}
  shutdownDelaySeconds: 5
  # -- The container's HTTPS port.
  # @schema {"minimum": 1024, "maximum": 65535}
  port: 8443
  # -- The container's port for probes and metrics.
  # @schema {"minimum": 1024, "maximum": 65535}
  adminPort: 8081
  # -- The container's requests and limits. There is no CPU limit, because throttling would slow every request.
  resources:
    requests: {cpu: 10m, memory: 48Mi}
    limits: {memory: 640Mi}
  # -- Annotations for the pods.
  # @schema {"additionalProperties": {"type": "string"}}
  podAnnotations: {}
  # -- More flags for `machineguard serve`.
  # @schema {"items": {"type": "string"}}
  extraArgs: []
  # -- More environment variables, as in a container.
  extraEnv: []

reconciler:
  # -- Run the reconciler, which audits and heals stored Machines. By default it deletes nothing.
  enabled: true
  # -- The number of reconciler pods. Only one works at a time, so more only shorten a fail-over.
  # @schema {"minimum": 1}
  replicas: 1
  # -- The time between passes.
  # @schema {"pattern": "^[1-9][0-9]*(s|m|h)$"}
  interval: 5m
  # -- Publish openreports.io Reports, where that CRD exists.
  reports: true
  # -- Annotate Machines that admission never saw. Grants `patch` on Machines.
  backfill: true
  # -- Name the pods and disruption budgets that hold up a drain. Grants `list` on both in every namespace, which shows pods' plain environment values.
  # @optional
  inspectPods: true
  # -- How long a Machine may take to provision or to go before it counts as stuck.
  # @schema {"pattern": "^[0-9]+(s|m|h)$"}
  stuckAfter: 15m
  replaceFailedWorkers:
    # -- Delete a MachineSet's failed worker whose instance is gone. Grants `delete` on Machines.
    enabled: false
    # -- The least time between two such deletions.
    # @schema {"pattern": "^[0-9]+(s|m|h)$"}
    pause: 10m
  protectImages:
    # -- Protect the images in use from deletion, with Glance's `protected` flag or EC2's deregistration protection. Grants `list` on sets in every namespace.
    # @optional
    enabled: false
    # -- A Secret in the first Machine API namespace that may protect images. On AWS the Machine API's own may not.
    # @optional
    credentialsSecret: ""
    # -- On AWS, have OpenShift's Cloud Credential Operator provide that Secret.
    # @optional
    credentialsRequest: false
  actuator:
    # -- When to create and delete instances in the stock machine controller's place. Unless `"off"`, grants that controller's rights.
    # @schema {"enum": ["off", "standby", "always"]}
    mode: "off"
    # -- How long a Machine must have waited for a dead stock controller before `standby` acts.
    # @schema {"pattern": "^[0-9]+(s|m|h)$"}
    standbyAfter: 5m
  orphans:
    # -- What becomes of orphans: cloud resources that nothing accounts for.
    # @schema {"enum": ["report", "delete"]}
    mode: report
    # -- A cloud resource that is younger than this is left alone.
    # @schema {"pattern": "^[0-9]+(s|m|h)$"}
    minAge: 1h
  # -- What becomes of the untracked instances and interfaces that block a HostedControlPlane's deletion.
  # @schema {"enum": ["report", "delete"]}
  hostedCleanup: report
  # -- The container's port for probes and metrics.
  # @schema {"minimum": 1024, "maximum": 65535}
  adminPort: 8082
  # -- The container's requests and limits.
  resources:
    requests: {cpu: 10m, memory: 64Mi}
    limits: {memory: 640Mi}
  # -- Annotations for the pods.
  # @schema {"additionalProperties": {"type": "string"}}
  podAnnotations: {}
  # -- More flags for `machineguard-reconciler`.
  # @schema {"items": {"type": "string"}}
  extraArgs: []
  # -- More environment variables, as in a container.
  extraEnv: []

certificates:
  # -- Who issues the serving certificate. `auto` keeps an existing release's mode. For a new release it means `serviceCA` on OpenShift, `certManager` where Cluster API or HyperShift is guarded and cert-manager is installed, and otherwise `selfSigned`. `selfSigned` does not work with `helm template`.
  # @schema {"enum": ["auto", "selfSigned", "serviceCA", "certManager"]}
  mode: auto
  selfSigned:
    # -- The life of the serving certificate. An upgrade in its second half renews it, under the same CA.
    # @schema {"minimum": 1, "maximum": 3650}
    validityDays: 1825
  certManager:
    # -- An issuer that fills in `ca.crt`, as `{kind: …, name: …}`. Empty makes a CA for this release.
    issuerRef: {}
  clientCA:
    # -- A ConfigMap with the CA of the API server's client certificate. Other clients are refused, so the API server must be set up to show one.
    configMap: ""
    # -- The key in that ConfigMap.
    key: ca.crt

proxy:
  # -- `HTTP_PROXY` for cloud calls. While all three `proxy` values are empty, the pods follow OpenShift's cluster-wide proxy.
  httpProxy: ""
  # -- `HTTPS_PROXY` for cloud calls.
  httpsProxy: ""
  # -- `NO_PROXY`: the hosts to reach directly.
  noProxy: ""

trustedCA:
  # -- Have OpenShift inject the cluster-wide trust bundle. With `auto`, pods on OpenShift trust it beside the image's roots. With `true`, they wait for it and trust it in place of those roots.
  # @schema {"type": ["boolean", "string"], "enum": ["auto", true, false]}
  inject: auto
  # -- A ConfigMap with a complete bundle to use in place of the image's roots. It wins over `inject`.
  configMap: ""
  # -- The key in that ConfigMap.
  key: ca-bundle.crt

aws:
  webIdentityToken:
    # -- Mount a projected token, for credentials Secrets that name an STS role.
    enabled: true
    # -- The audience that the role's trust policy expects.
    audience: openshift
  readOnlyCredentials:
    # -- A Secret in the release's namespace whose key `credentials` covers the checks that the stock credentials may not make.
    secretName: ""
    credentialsRequest:
      # -- Provide that Secret: from `roleArn` if it is set, else through OpenShift's Cloud Credential Operator in mint mode.
      enabled: false
      # -- On an STS cluster, a role that you have made for it.
      roleArn: ""

networkPolicy:
  # -- Admit traffic to the webhook and metrics ports only.
  enabled: true
  # -- Who may scrape metrics, as NetworkPolicy peers. Empty means anyone.
  metricsFrom: []

monitoring:
  serviceMonitor:
    # -- Create a ServiceMonitor. `auto` does so on OpenShift.
    # @schema {"type": ["boolean", "string"], "enum": ["auto", true, false]}
    enabled: auto
    # -- The scrape interval.
    interval: 30s
  prometheusRule:
    # -- Create a PrometheusRule with the alerts of the runbook. `auto` does so on OpenShift, unless the ServiceMonitor is off.
    # @schema {"type": ["boolean", "string"], "enum": ["auto", true, false]}
    enabled: auto
    # -- Where you publish `docs/runbook.md`. Each alert then links to its section.
    runbookUrl: ""
  alertingRule:
    # -- Create an AlertingRule in `openshift-monitoring`, with the alerts that rest on the platform's metrics. `auto` does so from OpenShift 4.14, unless `prometheusRule.enabled` is `false`.
    # @schema {"type": ["boolean", "string"], "enum": ["auto", true, false]}
    # @optional
    enabled: auto
  dashboard:
    # -- Put the Grafana dashboard in a ConfigMap, for Grafana's sidecar to load.
    # @optional
    enabled: false
    # -- The namespace that the sidecar watches. Empty means the release's.
    # @optional
    namespace: ""
    # -- Labels for that ConfigMap, beside `grafana_dashboard: "1"`.
    # @schema {"additionalProperties": {"type": "string"}}
    labels: {}
  # -- Labels by which your Prometheus selects the ServiceMonitor and the PrometheusRule.
  # @schema {"additionalProperties": {"type": "string"}}
  labels: {}

# -- Set by a parent chart; not used.
global: {}

# -- For the `condition` of a parent chart; not used.
enabled: true
