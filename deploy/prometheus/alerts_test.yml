# For `promtool test rules`. Series have a sample a minute; `a` and `b` are two coordinators.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: one coordinator of two is enough, and then both go
    interval: 1m
    input_series:
      - {series: 'up{job="erode-coordinator",instance="a"}', values: 0x40}
      - {series: 'up{job="erode-coordinator",instance="b"}', values: 1x20 0x19}
    alert_rule_test:
      - {alertname: ErodeCoordinatorDown, eval_time: 25m}
      - alertname: ErodeCoordinatorDown
        eval_time: 26m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No coordinator answers.}

  - name: a restart of the database passes, and an outage does not
    interval: 1m
    input_series:
      - {series: 'erode_database_up{instance="a"}', values: 1 0 0 0 1 1 0x10}
      - {series: 'erode_database_up{instance="b"}', values: 1x16}
    alert_rule_test:
      - {alertname: ErodeDatabaseDown, eval_time: 3m}
      - {alertname: ErodeDatabaseDown, eval_time: 10m}
      - alertname: ErodeDatabaseDown
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: The coordinator at a cannot reach PostgreSQL.}

  - name: no workers matters only while tasks wait, and a broken one is no help
    interval: 1m
    input_series:
      - {series: 'erode_queue_tasks{state="ready",instance="a"}', values: 0x29 7x30}
      - {series: 'erode_queue_tasks{state="ready",instance="b"}', values: 0x29 7x30}
      - {series: 'erode_queue_tasks{state="paused",instance="a"}', values: 9x60}
      - {series: 'erode_workers{state="idle",instance="a"}', values: 0x60}
      - {series: 'erode_workers{state="busy",instance="a"}', values: 0x49 1x10}
      - {series: 'erode_workers{state="broken",instance="a"}', values: 0x9 1x50}
    alert_rule_test:
      - {alertname: ErodeNoWorkers, eval_time: 29m}
      - {alertname: ErodeNoWorkers, eval_time: 44m}
      - alertname: ErodeNoWorkers
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: Tasks are waiting and no worker is connected.}
      - {alertname: ErodeQueueStalled, eval_time: 45m}
      - {alertname: ErodeNoWorkers, eval_time: 50m}
      - {alertname: ErodeWorkerBroken, eval_time: 9m}
      - alertname: ErodeWorkerBroken
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: A worker has stopped taking work. `erode workers` tells why.}

  - name: the queue stalls when runs cease to finish, until a task is leased
    interval: 1m
    input_series:
      - {series: 'erode_queue_tasks{state="ready",instance="a"}', values: 50x70}
      - {series: 'erode_queue_tasks{state="leased",instance="a"}', values: 0x59 1x10}
      - {series: 'erode_workers{state="idle",instance="a"}', values: 2x70}
      - {series: 'erode_runs_total{outcome="done",instance="a"}', values: 4x70}
      - {series: 'erode_runs_total{outcome="done",instance="b"}', values: 0+5x30 150x39}
    alert_rule_test:
      - {alertname: ErodeQueueStalled, eval_time: 30m}
      - {alertname: ErodeQueueStalled, eval_time: 45m}
      - alertname: ErodeQueueStalled
        eval_time: 55m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: Tasks are waiting and the workers take none. `erode show` tells why.}
      - {alertname: ErodeNoWorkers, eval_time: 55m}
      - {alertname: ErodeQueueStalled, eval_time: 60m}

  - name: runs of two hours are not stuck, and one that never ends is
    interval: 1m
    input_series:
      - {series: 'erode_queue_tasks{state="leased",instance="a"}', values: 1x440}
      - {series: 'erode_runs_total{outcome="done",instance="a"}', values: 0x119 1x119 2x200}
    alert_rule_test:
      - {alertname: ErodeRunsStuck, eval_time: 239m}
      - {alertname: ErodeRunsStuck, eval_time: 415m}
      - alertname: ErodeRunsStuck
        eval_time: 430m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Workers hold tasks and no run has finished for 3 hours. See `erode workers`.}

  - name: a failure counts, and retries or a restart do not
    interval: 1m
    input_series:
      - {series: 'erode_runs_total{outcome="retried",instance="a"}', values: 0+1x60}
      - {series: 'erode_runs_total{outcome="failed",instance="a"}', values: 3x9 0x50}
      - {series: 'erode_runs_total{outcome="failed",instance="b"}', values: 0x19 1x40}
    alert_rule_test:
      - {alertname: ErodeRunsFailing, eval_time: 19m}
      - alertname: ErodeRunsFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Runs have failed for good in the last 30 minutes. See `erode list`.}
      - {alertname: ErodeRunsFailing, eval_time: 55m}

  - name: a missed schedule is told once, however many coordinators see it
    interval: 1m
    input_series:
      - {series: 'erode_schedule_overdue_seconds{schedule="1",instance="a"}', values: 0x30}
      - {series: 'erode_schedule_overdue_seconds{schedule="2",instance="a"}', values: 0+60x20 0x9}
      - {series: 'erode_schedule_overdue_seconds{schedule="2",instance="b"}', values: 0+60x20 0x9}
    alert_rule_test:
      - {alertname: ErodeScheduleMissed, eval_time: 15m}
      - alertname: ErodeScheduleMissed
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, schedule: "2"}
            exp_annotations: {summary: Schedule 2 was due and started no sweep. See `erode schedule list`.}
      - {alertname: ErodeScheduleMissed, eval_time: 21m}

  - name: the earliest certificate has 30 days and 10 minutes left
    interval: 1m
    input_series:
      - {series: 'erode_certificate_expiry_timestamp_seconds{instance="a"}', values: 2592600x20}
      - {series: 'erode_certificate_expiry_timestamp_seconds{instance="b"}', values: 70000000x20}
    alert_rule_test:
      - {alertname: ErodeCertificateExpiring, eval_time: 10m}
      - alertname: ErodeCertificateExpiring
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: A coordinator's certificate has less than 30 days left.}
