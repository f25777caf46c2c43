{{- range $name, $given := .Values.workers.pools }}
{{- $pool := mustMergeOverwrite (deepCopy $.Values.workers.defaults) $given }}
{{- $pod := include "erode.workerPod" (dict "root" $ "name" $name "pool" $pool) }}
---
apiVersion: {{ ternary "keda.sh/v1alpha1" "apps/v1" $pool.autoscaling.enabled }}
kind: {{ ternary "ScaledJob" "Deployment" $pool.autoscaling.enabled }}
metadata:
  name: {{ $.Release.Name }}-worker-{{ $name }}
  labels: {{- include "erode.labels" (list $ "worker") | nindent 4 }}
spec:
{{- if $pool.autoscaling.enabled }}
{{- $metrics := printf `namespace="%s",service="%s-coordinator-metrics"` $.Release.Namespace $.Release.Name }}
  # Scaling a Deployment down would stop workers at random, busy or not. KEDA never stops a job.
  jobTargetRef:
    backoffLimit: 0
    template: {{- $pod | nindent 6 }}
  maxReplicaCount: {{ $pool.autoscaling.maxWorkers }}
  pollingInterval: 30
  successfulJobsHistoryLimit: 1
  failedJobsHistoryLimit: 5
  triggers:
    - type: prometheus
      metadata:
        serverAddress: {{ required "autoscaling needs monitoring.prometheusUrl" $.Values.monitoring.prometheusUrl | quote }}
        # The workers wanted. KEDA subtracts the jobs that are running, so busy ones are added.
        query: >-
          (ceil(max(erode_queue_tasks{ {{- $metrics }},state="ready"}) / {{ int $pool.autoscaling.readyTasksPerWorker }}) > 0)
          + max(erode_workers{ {{- $metrics }},state="busy"})
        threshold: "1"
{{- else }}
  replicas: {{ $pool.replicas }}
  # A new worker would wait for the GPU that the old one holds.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "erode.selector" (list $ "worker") | nindent 6 }}
      erode-pool: {{ quote $name }}
  template: {{- $pod | nindent 4 }}
{{- end }}
{{- end }}
