# Written by Tigon. `tigon status` finds for itself what those with `source: slurm` say, and shows the others.
# They drop the controller's name, so that an alert outlasts a takeover.
groups:
  - name: tigon
    rules:
      - alert: NoController
        expr: absent(tigon_controller_active == 1)
        for: 2m
        labels: {severity: critical, source: slurm}
        annotations:
          summary: No controller is in control, so no job starts.
          advice: Run tigon status.
      - alert: ControllerDown
        expr: up{job="tigon"} == 0 or tigon_controller_running == 0
        for: 2m
        labels: {severity: warning, source: slurm}
        annotations:
          summary: "The controller {{ $labels.instance }} is down."
          advice: Run tigon status.
      - alert: AccountingDown
        expr: max(tigon_accounting_up) == 0
        for: 2m
        labels: {severity: warning, source: slurm}
        annotations:
          summary: The database does not answer. Jobs go on, and their records wait.
          advice: "On its host: systemctl start mariadb slurmdbd"
      - alert: NodeSick
        expr: max by (node, reason) (tigon_node_out_of_service{condition="sick"})
        for: 2m
        labels: {severity: warning, source: slurm}
        annotations:
          summary: "{{ $labels.node }} is drained. {{ $labels.reason }}"
          advice: Mend that. It returns by itself.
      - alert: NodeDown
        expr: max by (node, condition) (tigon_node_out_of_service{condition=~"down|invalid|failed"})
        for: 2m
        labels: {severity: warning, source: slurm}
        annotations:
          summary: "{{ $labels.node }} is {{ $labels.condition }}."
          advice: Run tigon status.
      - alert: PartitionDown
        expr: max by (partition) (tigon_partition_up) == 0
        for: 2m
        labels: {severity: warning, source: slurm}
        annotations:
          summary: "The partition {{ $labels.partition }} is not up."
          advice: Run tigon status.
      - alert: LongWait
        expr: max by (partition) (tigon_longest_wait_seconds) > 7 * 86400
        for: 2m
        labels: {severity: info}
        annotations:
          summary: "A job has waited over a week in {{ $labels.partition }}."
          advice: See why with squeue --start.
      - alert: CloudUnreachable
        expr: max by (cloud) (tigon_cloud_up) == 0
        for: 2m
        labels: {severity: warning, source: slurm}
        annotations:
          summary: "The cloud {{ $labels.cloud }} does not answer."
          advice: Run tigon cloud status.
      - alert: CloudPoolStopped
        expr: max by (pool) (tigon_cloud_pool{state="stopped"}) == 1
        for: 2m
        labels: {severity: warning, source: slurm}
        annotations:
          summary: "The pool {{ $labels.pool }} has stopped, since its nodes do not boot."
          advice: Run tigon cloud status.
      - alert: ReconcilerStalled
        expr: max(tigon_reconciler_up) == 0
        for: 2m
        labels: {severity: critical, source: slurm}
        annotations:
          summary: No cloud node is started or deleted.
          advice: "On the active controller, see: journalctl -u tigon-cloud"
      - alert: ReimageStopped
        expr: max(tigon_roll{state="stopped"}) == 1
        labels: {severity: warning, source: slurm}
        annotations:
          summary: A node failed on the new image, and the change has stopped.
          advice: Run tigon status.
      - alert: RealtimeServiceSilent
        expr: max(tigon_realtime_silent) == 1
        for: 2m
        labels: {severity: warning, source: slurm}
        annotations:
          summary: The service for real-time jobs makes no pass, so Slurm's own preemption starts them.
          advice: "On the active controller, see: journalctl -u tigon-realtime"
      - alert: BackupOld
        expr: time() - max(tigon_backup_timestamp_seconds) > 2 * 86400
        # A new cluster has that long for its first.
        for: 2h
        labels: {severity: warning, source: slurm}
        annotations:
          summary: There is no backup from the last two days.
          advice: "On the active controller, see: journalctl -u tigon-backup"
      - alert: HostDown
        expr: up{job="hosts"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."
          advice: "Power it on. If it is on, see there: systemctl status prometheus-node-exporter"
      - alert: DiskNearlyFull
        expr: >-
          min by (instance, mountpoint) (node_filesystem_avail_bytes{job="hosts", fstype!~"tmpfs|ramfs|squashfs"}
          / node_filesystem_size_bytes) < 0.05
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.mountpoint }} on {{ $labels.instance }} has less than 5% free."
          advice: Make room there.
