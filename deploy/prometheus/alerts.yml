# Every coordinator reads its gauges from the one database, so they are combined with max. Each
# counts its own calls and runs, so counters are summed.
groups:
  - name: erode
    rules:
      - alert: ErodeCoordinatorDown
        expr: absent(up{job="erode-coordinator"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No coordinator answers.

      - alert: ErodeDatabaseDown
        expr: erode_database_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The coordinator at {{ $labels.instance }} cannot reach PostgreSQL.

      - alert: ErodeNoWorkers
        expr: |
          max(erode_queue_tasks{state="ready"}) > 0
            unless max(erode_workers{state=~"idle|busy"}) > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: Tasks are waiting and no worker is connected.

      - alert: ErodeQueueStalled
        expr: |
          max(erode_queue_tasks{state="ready"}) > 0
            and max(erode_workers{state="idle"}) > 0
            unless max(erode_queue_tasks{state="leased"}) > 0
            unless sum(increase(erode_runs_total{outcome="done"}[5m])) > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: Tasks are waiting and the workers take none. `erode show` tells why.

      - alert: ErodeRunsStuck
        expr: |
          max(erode_queue_tasks{state="leased"}) > 0
            unless sum(increase(erode_runs_total{outcome="done"}[5m])) > 0
        for: 3h
        labels: {severity: warning}
        annotations:
          summary: Workers hold tasks and no run has finished for 3 hours. See `erode workers`.

      - alert: ErodeRunsFailing
        expr: sum(increase(erode_runs_total{outcome="failed"}[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Runs have failed for good in the last 30 minutes. See `erode list`.

      - alert: ErodeWorkerBroken
        expr: max(erode_workers{state="broken"}) > 0
        labels: {severity: warning}
        annotations:
          summary: A worker has stopped taking work. `erode workers` tells why.

      - alert: ErodeScheduleMissed
        expr: max by (schedule) (erode_schedule_overdue_seconds) > 15 * 60
        labels: {severity: warning}
        annotations:
          summary: Schedule {{ $labels.schedule }} was due and started no sweep. See `erode schedule list`.

      - alert: ErodeCertificateExpiring
        expr: min(erode_certificate_expiry_timestamp_seconds) - time() < 30 * 24 * 3600
        labels: {severity: warning}
        annotations:
          summary: A coordinator's certificate has less than 30 days left.
