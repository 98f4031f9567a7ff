# Cases for `promtool test rules`. Each compares all that is firing, so a false alarm fails too.
rule_files: [../charts/machineguard/files/alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a healthy server, with refusals that are normal and failures that are old
    interval: 1m
    input_series:
      - &leading
        series: machineguard_reconciler_leader{namespace="NAMESPACE"}
        values: 1x120
      - &serving
        series: machineguard_cache_hits_total{namespace="NAMESPACE", job="RELEASE-webhook"}
        values: 0x60
      - series: machineguard_unknown_facts_total{namespace="NAMESPACE", cause="not_permitted"}
        values: 0+1x60
      - series: machineguard_unknown_facts_total{namespace="NAMESPACE", cause="inconclusive"}
        values: 0+1x60
      - series: machineguard_unknown_facts_total{namespace="NAMESPACE", cause="unsupported"}
        values: 0+1x60
      - series: machineguard_unknown_facts_total{namespace="NAMESPACE", cause="unlinked"}
        values: 0+1x60
      - series: machineguard_cloud_query_duration_seconds_count{namespace="NAMESPACE", result="unsupported"}
        values: 0+1x60
      - series: machineguard_cloud_query_duration_seconds_count{namespace="NAMESPACE", result="no_route"}
        values: 0+1x60
      - series: machineguard_cloud_query_duration_seconds_count{namespace="NAMESPACE", result="ok"}
        values: 0+1x60
      - series: machineguard_tls_handshake_errors_total{namespace="NAMESPACE"}
        values: 0x10 1x50
      - series: machineguard_certificate_expiry_timestamp_seconds{namespace="NAMESPACE"}
        values: 2592000x60
      - series: machineguard_watch_failing{namespace="NAMESPACE", resource="Secrets"}
        values: 0x28 1x4
      - series: apiserver_admission_webhook_fail_open_count{name="validate.machineguard.io"}
        values: 3x60
      - series: apiserver_admission_webhook_fail_open_count{name="other.example.com"}
        values: 0+1x60
    promql_expr_test:
      - {expr: &firing 'ALERTS{alertstate="firing"}', eval_time: 32m, exp_samples: []}

  - name: failing open, both again and for the first time
    interval: 1m
    input_series:
      - *leading
      - *serving
      - series: apiserver_admission_webhook_fail_open_count{name="mutate.machineguard.io"}
        values: 1x28 2x5
      - series: apiserver_admission_webhook_fail_open_count{name="validate.machineguard.io"}
        values: _x28 1x5
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - labels: ALERTS{alertname="MachineguardFailingOpen", alertstate="firing", severity="warning", name="mutate.machineguard.io"}
            value: 1
          - labels: ALERTS{alertname="MachineguardFailingOpen", alertstate="firing", severity="warning", name="validate.machineguard.io"}
            value: 1

  - name: the last pod goes
    interval: 1m
    input_series:
      - *leading
      - {<<: *serving, values: 0x10 stale}
    promql_expr_test:
      - {expr: *firing, eval_time: 14m, exp_samples: []}
      - expr: *firing
        eval_time: 17m
        exp_samples:
          - labels: ALERTS{alertname="MachineguardDown", alertstate="firing", severity="warning", namespace="NAMESPACE", job="RELEASE-webhook"}
            value: 1

  - name: the webhook is scaled to 0, as the platform sees it
    interval: 1m
    input_series:
      - *leading
      - *serving
      - series: kube_deployment_status_replicas_available{namespace="NAMESPACE", deployment="RELEASE-webhook"}
        values: 2x5 1x5 0x10
      - series: kube_deployment_status_replicas_available{namespace="NAMESPACE", deployment="other"}
        values: 0x20
    promql_expr_test:
      - {expr: *firing, eval_time: 15m, exp_samples: []}
      - expr: *firing
        eval_time: 18m
        exp_samples:
          - labels: ALERTS{alertname="MachineguardNoPodAvailable", alertstate="firing", severity="warning", namespace="NAMESPACE", deployment="RELEASE-webhook"}
            value: 1

  - name: the cloud fails in reviews and in the background
    interval: 1m
    input_series:
      - *leading
      - *serving
      - series: machineguard_unknown_facts_total{namespace="NAMESPACE", cause="timeout"}
        values: 0+1x30
      - series: machineguard_cloud_query_duration_seconds_count{namespace="NAMESPACE", result="unauthenticated"}
        values: 0+1x30
    promql_expr_test:
      - {expr: *firing, eval_time: 10m, exp_samples: []}
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - labels: ALERTS{alertname="MachineguardCloudUnreachable", alertstate="firing", severity="warning", cause="timeout"}
            value: 1
          - labels: ALERTS{alertname="MachineguardCloudUnreachable", alertstate="firing", severity="warning", cause="unauthenticated"}
            value: 1

  - name: a certificate that is nearly over, cannot be replaced and is refused
    interval: 1m
    input_series:
      - *leading
      - *serving
      - series: machineguard_certificate_expiry_timestamp_seconds{namespace="NAMESPACE"}
        values: 864000x30
      - series: machineguard_certificate_reload_failing{namespace="NAMESPACE"}
        values: 1x30
      - series: machineguard_tls_handshake_errors_total{namespace="NAMESPACE"}
        values: 0+1x30
    promql_expr_test:
      - expr: *firing
        eval_time: 25m
        exp_samples:
          - labels: ALERTS{alertname="MachineguardCertificateExpiring", alertstate="firing", severity="warning"}
            value: 1
          - labels: ALERTS{alertname="MachineguardCertificateReloadFailing", alertstate="firing", severity="warning"}
            value: 1
          - labels: ALERTS{alertname="MachineguardRequestsFailing", alertstate="firing", severity="warning"}
            value: 1

  - name: a watch that stays broken, and a policy that does not fit
    interval: 1m
    input_series:
      - *leading
      - *serving
      - series: machineguard_watch_failing{namespace="NAMESPACE", job="RELEASE-webhook", resource="Secrets"}
        values: 1x30
      - series: machineguard_watch_failing{namespace="NAMESPACE", job="RELEASE-webhook", resource="Machines"}
        values: 0x30
      - series: machineguard_watch_omitted_objects{namespace="NAMESPACE", resource="MachinePolicies"}
        values: 1x30
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - labels: ALERTS{alertname="MachineguardWatchFailing", alertstate="firing", severity="warning", job="RELEASE-webhook", resource="Secrets"}
            value: 1
          - labels: ALERTS{alertname="MachineguardObjectsOmitted", alertstate="firing", severity="warning", resource="MachinePolicies"}
            value: 1

  - name: a broken template, a stuck Machine, and one job of two that keeps failing
    interval: 1m
    input_series:
      - *leading
      - *serving
      - series: machineguard_machineset_cannot_scale{namespace="NAMESPACE", kind="MachineSet", set_namespace="api", name="a"}
        values: 1x30
      - series: machineguard_machineset_blocked{namespace="NAMESPACE", kind="MachineSet", set_namespace="api", name="a", reason="fault"}
        values: 1x30
      - series: machineguard_machineset_cannot_scale{namespace="NAMESPACE", kind="MachineSet", set_namespace="api", name="b"}
        values: 0x30
      - series: machineguard_stuck_machines{namespace="NAMESPACE", reason="StuckDeleting"}
        values: 1x30
      - series: machineguard_reconciler_passes_total{namespace="NAMESPACE", job_name="audit", result="failure"}
        values: 0+1x30
      - series: machineguard_reconciler_passes_total{namespace="NAMESPACE", job_name="backfill", result="failure"}
        values: 0 1x29
      - series: machineguard_reconciler_passes_total{namespace="NAMESPACE", job_name="backfill", result="success"}
        values: 0+1x30
    promql_expr_test:
      - expr: *firing
        eval_time: 25m
        exp_samples:
          - labels: ALERTS{alertname="MachineguardCannotScale", alertstate="firing", severity="warning", kind="MachineSet", set_namespace="api", name="a"}
            value: 1
          - labels: ALERTS{alertname="MachineguardMachinesStuck", alertstate="firing", severity="warning", reason="StuckDeleting"}
            value: 1
          - labels: ALERTS{alertname="MachineguardReconcilerFailing", alertstate="firing", severity="warning", job_name="audit"}
            value: 1

  - name: a master is down and none could replace it, while a worker is stopped for a moment
    interval: 1m
    input_series:
      - *leading
      - *serving
      - series: machineguard_instances_down{namespace="NAMESPACE", role="master", state="stopped"}
        values: 1x30
      - series: machineguard_instances_down{namespace="NAMESPACE", role="master", state="gone"}
        values: 0x30
      - series: machineguard_instances_down{namespace="NAMESPACE", role="worker", state="stopped"}
        values: 1x12 0x18
      - series: machineguard_master_cannot_launch{namespace="NAMESPACE", machine_namespace="api", reason="fault"}
        values: 1x30
      - series: machineguard_master_cannot_launch{namespace="NAMESPACE", machine_namespace="api", reason="quota"}
        values: 0x30
    promql_expr_test:
      - {expr: *firing, eval_time: 5m, exp_samples: []}
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - labels: ALERTS{alertname="MachineguardMasterDown", alertstate="firing", severity="critical", state="stopped"}
            value: 1
          - labels: ALERTS{alertname="MachineguardMasterCannotLaunch", alertstate="firing", severity="warning", machine_namespace="api", reason="fault"}
            value: 1

  - name: lost workers, refused credentials, and a full quota that is no fault of the template
    interval: 1m
    input_series:
      - *leading
      - *serving
      - series: machineguard_instances_down{namespace="NAMESPACE", role="worker", state="gone"}
        values: 40x30
      - series: machineguard_credentials_refused{namespace="NAMESPACE", secret_namespace="api", secret="old"}
        values: 1x30
      - series: machineguard_credentials_refused{namespace="NAMESPACE", secret_namespace="api", secret="new"}
        values: 0x30
      - series: machineguard_machineset_cannot_scale{namespace="NAMESPACE", kind="MachineSet", set_namespace="api", name="a"}
        values: 1x30
      - series: machineguard_machineset_blocked{namespace="NAMESPACE", kind="MachineSet", set_namespace="api", name="a", reason="quota"}
        values: 1x30
      - series: machineguard_machineset_blocked{namespace="NAMESPACE", kind="MachineSet", set_namespace="api", name="a", reason="fault"}
        values: 0x30
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - labels: ALERTS{alertname="MachineguardWorkerDown", alertstate="firing", severity="warning", state="gone"}
            value: 1
          - labels: ALERTS{alertname="MachineguardCredentialsRefused", alertstate="firing", severity="warning", secret_namespace="api", secret="old"}
            value: 1
          - labels: ALERTS{alertname="MachineguardQuotaExceeded", alertstate="firing", severity="warning", kind="MachineSet", set_namespace="api", name="a"}
            value: 1

  - name: a policy got in invalid
    interval: 1m
    input_series:
      - *leading
      - *serving
      - series: machineguard_policies{namespace="NAMESPACE", state="valid"}
        values: 2x30
      - series: machineguard_policies{namespace="NAMESPACE", state="invalid"}
        values: 0x11 1x18
    promql_expr_test:
      - {expr: *firing, eval_time: 11m, exp_samples: []}
      - expr: *firing
        eval_time: 25m
        exp_samples:
          - labels: ALERTS{alertname="MachineguardPolicyInvalid", alertstate="firing", severity="warning"}
            value: 1

  - name: standby takes over in one namespace of two
    interval: 1m
    input_series:
      - *leading
      - *serving
      - series: machineguard_actuator_takeovers_total{namespace="NAMESPACE", machine_namespace="a"}
        values: 0x9 1x20
      - series: machineguard_actuator_takeovers_total{namespace="NAMESPACE", machine_namespace="b"}
        values: 0x30
    promql_expr_test:
      - expr: *firing
        eval_time: 25m
        exp_samples:
          - labels: ALERTS{alertname="MachineguardStandbyTookOver", alertstate="firing", severity="warning", machine_namespace="a"}
            value: 1

  - name: a tenant's login is refused, its worker is stopped, and another's cloud is out briefly
    interval: 1m
    input_series:
      - *leading
      - {<<: *serving, values: 0x70}
      - series: machineguard_machineset_cannot_scale{namespace="NAMESPACE", family="ClusterAPI", kind="MachineSet", set_namespace="a", name="w"}
        values: 1x70
      - series: machineguard_machineset_blocked{namespace="NAMESPACE", family="ClusterAPI", kind="MachineSet", set_namespace="a", name="w", reason="fault"}
        values: 0x70
      - series: machineguard_machineset_blocked{namespace="NAMESPACE", family="ClusterAPI", kind="MachineSet", set_namespace="a", name="w", reason="credentials"}
        values: 1x70
      - series: machineguard_tenant_instances_down{namespace="NAMESPACE", tenant_namespace="a", role="worker", state="stopped"}
        values: 1x70
      - series: machineguard_tenant_unchecked_objects{namespace="NAMESPACE", tenant_namespace="a"}
        values: 1x70
      - series: machineguard_tenant_unchecked_objects{namespace="NAMESPACE", tenant_namespace="b"}
        values: 0x40 1x30
      - series: apiserver_admission_webhook_fail_open_count{name="cluster-api.machineguard.io"}
        values: 1x62 2x8
    promql_expr_test:
      - expr: *firing
        eval_time: 65m
        exp_samples:
          - labels: ALERTS{alertname="MachineguardCannotScale", alertstate="firing", severity="warning", family="ClusterAPI", kind="MachineSet", set_namespace="a", name="w"}
            value: 1
          - labels: ALERTS{alertname="MachineguardTenantInstanceDown", alertstate="firing", severity="warning", tenant_namespace="a", role="worker", state="stopped"}
            value: 1
          - labels: ALERTS{alertname="MachineguardTenantUnchecked", alertstate="firing", severity="warning", tenant_namespace="a"}
            value: 1
          - labels: ALERTS{alertname="MachineguardFailingOpen", alertstate="firing", severity="warning", name="cluster-api.machineguard.io"}
            value: 1

  - name: no reconciler is left
    interval: 1m
    input_series:
      - *serving
    promql_expr_test:
      - expr: *firing
        eval_time: 25m
        exp_samples:
          - labels: ALERTS{alertname="MachineguardReconcilerFailing", alertstate="firing", severity="warning"}
            value: 1
