# For `promtool test rules`. Each alert is quiet while all is well and through a short fault, and fires for a long one.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: NoController
    interval: 1m
    input_series:
      - {series: 'tigon_controller_active{instance="a"}', values: 1 0 0 0 0 0 0 0 0}
      - {series: 'tigon_controller_active{instance="b"}', values: 0 0 1 1 1 0 0 0 0}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="NoController", alertstate="firing"})', eval_time: 4m, exp_samples: []}
      - expr: 'count(ALERTS{alertname="NoController", alertstate="firing"})'
        eval_time: 8m
        exp_samples: [{labels: '{}', value: 1}]
  - name: ControllerDown
    interval: 1m
    input_series:
      - {series: 'up{job="tigon", instance="a"}', values: 1 1 0 0 0 0}
      - {series: 'tigon_controller_running{job="tigon", instance="b"}', values: 1x5}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="ControllerDown", alertstate="firing"})', eval_time: 3m, exp_samples: []}
      - expr: 'count(ALERTS{alertname="ControllerDown", alertstate="firing"})'
        eval_time: 5m
        exp_samples: [{labels: '{}', value: 1}]
  - name: AccountingDown
    interval: 1m
    input_series:
      - {series: 'tigon_accounting_up', values: 1 1 0 0 0 0}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AccountingDown", alertstate="firing"})', eval_time: 3m, exp_samples: []}
      - expr: 'count(ALERTS{alertname="AccountingDown", alertstate="firing"})'
        eval_time: 5m
        exp_samples: [{labels: '{}', value: 1}]
  - name: NodeSick
    interval: 1m
    input_series:
      - {series: 'tigon_node_out_of_service{instance="a", node="n1", condition="sick", reason="r"}', values: _ _ 1 1 stale}
      - {series: 'tigon_node_out_of_service{instance="b", node="n1", condition="sick", reason="r"}', values: _ _ _ _ 1 1}
      - {series: 'tigon_node_out_of_service{node="n2", condition="drained", reason="fan"}', values: 1x5}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="NodeSick", alertstate="firing"})', eval_time: 3m, exp_samples: []}
      - expr: 'count(ALERTS{alertname="NodeSick", alertstate="firing"})'
        eval_time: 4m
        exp_samples: [{labels: '{}', value: 1}]
  - name: NodeDown
    interval: 1m
    input_series:
      - {series: 'tigon_node_out_of_service{node="n1", condition="down"}', values: _ _ 1 1 1 1}
      - {series: 'tigon_node_out_of_service{node="n2", condition="drained"}', values: 1x5}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="NodeDown", alertstate="firing"})', eval_time: 3m, exp_samples: []}
      - expr: 'count(ALERTS{alertname="NodeDown", alertstate="firing"})'
        eval_time: 5m
        exp_samples: [{labels: '{}', value: 1}]
  - name: LongWait
    interval: 1m
    input_series:
      - {series: 'tigon_longest_wait_seconds{partition="p"}', values: 604700+60x5}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="LongWait", alertstate="firing"})', eval_time: 3m, exp_samples: []}
      - expr: 'count(ALERTS{alertname="LongWait", alertstate="firing"})'
        eval_time: 5m
        exp_samples: [{labels: '{}', value: 1}]
  - name: CloudUnreachable
    interval: 1m
    input_series:
      - {series: 'tigon_cloud_up{cloud="c"}', values: 1 1 0 0 0 0}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="CloudUnreachable", alertstate="firing"})', eval_time: 3m, exp_samples: []}
      - expr: 'count(ALERTS{alertname="CloudUnreachable", alertstate="firing"})'
        eval_time: 5m
        exp_samples: [{labels: '{}', value: 1}]
  - name: CloudPoolStopped
    interval: 1m
    input_series:
      - {series: 'tigon_cloud_pool{pool="p", state="stopped"}', values: 0 0 1 1 1 1}
      - {series: 'tigon_cloud_pool{pool="q", state="set aside"}', values: 1x5}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="CloudPoolStopped", alertstate="firing"})', eval_time: 3m, exp_samples: []}
      - expr: 'count(ALERTS{alertname="CloudPoolStopped", alertstate="firing"})'
        eval_time: 5m
        exp_samples: [{labels: '{}', value: 1}]
  - name: ReconcilerStalled
    interval: 1m
    input_series:
      - {series: 'tigon_reconciler_up', values: 1 1 0 0 0 0}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="ReconcilerStalled", alertstate="firing"})', eval_time: 3m, exp_samples: []}
      - expr: 'count(ALERTS{alertname="ReconcilerStalled", alertstate="firing"})'
        eval_time: 5m
        exp_samples: [{labels: '{}', value: 1}]
  - name: ReimageStopped
    interval: 1m
    input_series:
      - {series: 'tigon_roll{state="stopped"}', values: 0 0 1}
      - {series: 'tigon_roll{state="rolling"}', values: 1 1 0}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="ReimageStopped", alertstate="firing"})', eval_time: 1m, exp_samples: []}
      - expr: 'count(ALERTS{alertname="ReimageStopped", alertstate="firing"})'
        eval_time: 2m
        exp_samples: [{labels: '{}', value: 1}]
  - name: BackupOld
    interval: 1m
    input_series:
      - {series: 'tigon_backup_timestamp_seconds', values: 60x10200}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="BackupOld", alertstate="firing"})', eval_time: 6d, exp_samples: []}
      - expr: 'count(ALERTS{alertname="BackupOld", alertstate="firing"})'
        eval_time: 7d1h
        exp_samples: [{labels: '{}', value: 1}]
  - name: HostDown
    interval: 1m
    input_series:
      - {series: 'up{job="hosts", instance="db"}', values: 1 1 0 0 0 0}
      - {series: 'up{job="nodes", instance="rc001"}', values: 0x5}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="HostDown", alertstate="firing"})', eval_time: 3m, exp_samples: []}
      - expr: 'count(ALERTS{alertname="HostDown", alertstate="firing"})'
        eval_time: 5m
        exp_samples: [{labels: '{}', value: 1}]
  - name: DiskNearlyFull
    interval: 1m
    input_series:
      - {series: 'node_filesystem_avail_bytes{job="hosts", instance="db", mountpoint="/", fstype="ext4"}', values: 6 6 4 4 4 4}
      - {series: 'node_filesystem_size_bytes{job="hosts", instance="db", mountpoint="/", fstype="ext4"}', values: 100x5}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="DiskNearlyFull", alertstate="firing"})', eval_time: 3m, exp_samples: []}
      - expr: 'count(ALERTS{alertname="DiskNearlyFull", alertstate="firing"})'
        eval_time: 5m
        exp_samples: [{labels: '{}', value: 1}]
