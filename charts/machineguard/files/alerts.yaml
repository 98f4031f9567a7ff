# The chart replaces the two capitalised words in selectors with the release's name and namespace.
# Each alert has a section in docs/runbook.md.
groups:
  - name: machineguard
    rules:
      - alert: MachineguardFailingOpen
        # Only the API server knows of calls that never arrived.
        expr: |
          sum by (name) (increase(apiserver_admission_webhook_fail_open_count{name=~"(mutate|validate|cluster-api|hypershift).machineguard.io"}[10m])) > 0
          or sum by (name) (
            apiserver_admission_webhook_fail_open_count{name=~"(mutate|validate|cluster-api|hypershift).machineguard.io"}
            unless apiserver_admission_webhook_fail_open_count offset 10m
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: The webhook is failing open.
          description: The API server could not call {{ $labels.name }}, and admitted requests unchecked.
      - alert: MachineguardNoPodAvailable
        # From kube-state-metrics, so it fires on a cluster where nothing scrapes our pods.
        expr: max by (namespace, deployment) (kube_deployment_status_replicas_available{namespace="NAMESPACE", deployment="RELEASE-webhook"}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The webhook's Deployment has no available pod.
          description: Requests are not being checked.
      - alert: MachineguardDown
        # Unlike `up`, this series is also missing while a pod is stuck in its start-up.
        expr: absent(machineguard_cache_hits_total{namespace="NAMESPACE", job="RELEASE-webhook"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No webhook pod is serving.
          description: Requests are not being checked.
      - alert: MachineguardRequestsFailing
        expr: |
          sum(increase(machineguard_request_errors_total{namespace="NAMESPACE"}[15m])) > 0
          or sum(increase(machineguard_tls_handshake_errors_total{namespace="NAMESPACE"}[15m])) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: Calls to the webhook end in TLS or HTTP errors.
          description: If the caller is the API server, those requests are not checked.
      - alert: MachineguardWatchFailing
        expr: max by (job, resource) (machineguard_watch_failing{namespace="NAMESPACE"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: machineguard cannot follow a kind of object.
          description: What {{ $labels.job }} knows of {{ $labels.resource }} is missing or out of date.
      - alert: MachineguardObjectsOmitted
        expr: max by (resource) (machineguard_watch_omitted_objects{namespace="NAMESPACE"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Stored objects are too large to hold in memory.
          description: Some {{ $labels.resource }} are ignored, and the checks that need them are not made.
      - alert: MachineguardCloudUnreachable
        # Reviews are rare, but the background refresh queries the cloud all the time.
        expr: |
          sum by (cause) (increase(machineguard_unknown_facts_total{namespace="NAMESPACE", cause=~"timeout|throttled|unavailable|unauthenticated|forbidden|credentials|bad_response"}[5m])) > 0
          or sum by (cause) (label_replace(
            increase(machineguard_cloud_query_duration_seconds_count{namespace="NAMESPACE", result=~"timeout|throttled|unavailable|unauthenticated|forbidden|credentials|bad_response"}[5m]),
            "cause", "$1", "result", "(.+)"
          )) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Specs are admitted without being checked against the cloud.
          description: Look-ups keep ending in {{ $labels.cause }}. The machine controller uses the same credentials.
      - alert: MachineguardCertificateExpiring
        expr: min(machineguard_certificate_expiry_timestamp_seconds{namespace="NAMESPACE"}) - time() < 21 * 86400
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The serving certificate expires within three weeks.
          description: After that the API server cannot call the webhook.
      - alert: MachineguardCertificateReloadFailing
        expr: max(machineguard_certificate_reload_failing{namespace="NAMESPACE"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The certificate Secret is unusable.
          description: Running pods serve their last good certificate, but a new pod would not start.
      - alert: MachineguardPolicyInvalid
        expr: max(machineguard_policies{namespace="NAMESPACE", state="invalid"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A MachinePolicy is invalid, and ignored.
          description: Its validations, defaults and exceptions are not in force.
      - alert: MachineguardCannotScale
        # A set that only the quota holds back has the next alert.
        expr: |
          max by (family, kind, set_namespace, name) (machineguard_machineset_cannot_scale{namespace="NAMESPACE"}) > 0
          unless max by (family, kind, set_namespace, name) (machineguard_machineset_blocked{namespace="NAMESPACE", reason=~"fault|credentials"}) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No new Machine can launch from a set's template.
          description: The Events of {{ $labels.kind }} {{ $labels.set_namespace }}/{{ $labels.name }} name the fault.
      - alert: MachineguardQuotaExceeded
        expr: max by (family, kind, set_namespace, name) (machineguard_machineset_blocked{namespace="NAMESPACE", reason="quota"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A set cannot grow within the cloud's quota.
          description: The Events of {{ $labels.kind }} {{ $labels.set_namespace }}/{{ $labels.name }} say which limit is reached.
      - alert: MachineguardMasterCannotLaunch
        expr: max by (machine_namespace, reason) (machineguard_master_cannot_launch{namespace="NAMESPACE"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A new master could not launch.
          description: A master that is lost now cannot be replaced. `machineguard check` names the {{ $labels.reason }} that is in the way.
      - alert: MachineguardMasterDown
        expr: max by (state) (machineguard_instances_down{namespace="NAMESPACE", role="master"}) > 0
        # Longer than the default interval, so that two passes have seen it.
        for: 6m
        labels: {severity: critical}
        annotations:
          summary: A master's instance is gone, stopped or broken.
          description: The instance of {{ $value }} of the masters is {{ $labels.state }}. `machineguard why` names them, and says what to do.
      - alert: MachineguardWorkerDown
        expr: max by (state) (machineguard_instances_down{namespace="NAMESPACE", role="worker"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A worker's instance is gone, stopped or broken.
          description: The instance of {{ $value }} of the workers is {{ $labels.state }}. `machineguard why` names them, and says what to do.
      - alert: MachineguardCredentialsRefused
        expr: max by (secret_namespace, secret) (machineguard_credentials_refused{namespace="NAMESPACE"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The cloud refuses the Machine API's credentials.
          description: No Machine that names Secret {{ $labels.secret_namespace }}/{{ $labels.secret }} can be created or deleted.
      - alert: MachineguardTenantInstanceDown
        expr: max by (tenant_namespace, role, state) (machineguard_tenant_instances_down{namespace="NAMESPACE"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The instance of a Cluster API Machine is gone, stopped or broken.
          description: The instance of {{ $value }} of the {{ $labels.role }}s in {{ $labels.tenant_namespace }} is {{ $labels.state }}. `machineguard why` names them.
      - alert: MachineguardTenantUnchecked
        expr: max by (tenant_namespace) (machineguard_tenant_unchecked_objects{namespace="NAMESPACE"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The audit cannot check a tenant's objects.
          description: A fault in {{ $value }} of the objects in {{ $labels.tenant_namespace }} would go unnoticed.
      - alert: MachineguardMachinesStuck
        expr: max by (reason) (machineguard_stuck_machines{namespace="NAMESPACE"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Machines have failed, or are stuck provisioning or deleting.
          description: Events with the reason {{ $labels.reason }} say what holds them.
      - alert: MachineguardReconcilerFailing
        expr: |
          sum by (job_name) (increase(machineguard_reconciler_passes_total{namespace="NAMESPACE", result="failure"}[30m])) > 0
          unless sum by (job_name) (increase(machineguard_reconciler_passes_total{namespace="NAMESPACE", result="success"}[30m])) > 0
          or absent(machineguard_reconciler_leader{namespace="NAMESPACE"} == 1)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A job of the reconciler keeps failing, or no replica leads.
          description: What the reconciler reports may be out of date.
      - alert: MachineguardStandbyTookOver
        expr: sum by (machine_namespace) (increase(machineguard_actuator_takeovers_total{namespace="NAMESPACE"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: The stock machine controller is dead, and machineguard has acted in its place.
          description: Machines in {{ $labels.machine_namespace }} wait for standby until it runs again.
