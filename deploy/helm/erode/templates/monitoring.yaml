{{- $monitoring := .Values.monitoring }}
{{- $labels := include "erode.labels" (list . "monitoring") | fromYaml }}
{{- if $monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ quote .Release.Name }}
  labels: {{ merge (dict) $monitoring.labels $labels | toJson }}
spec:
  jobLabel: erode-job
  selector:
    matchLabels: {{- include "erode.selector" (list . "metrics") | nindent 6 }}
  endpoints:
    - {port: metrics, interval: 15s}
{{- end }}
{{- /* `files` holds links to deploy/prometheus and deploy/grafana. */}}
{{- if $monitoring.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ quote .Release.Name }}
  labels: {{ merge (dict) $monitoring.labels $labels | toJson }}
spec: {{- .Files.Get "files/alerts.yml" | required "files/alerts.yml is missing" | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboards }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-dashboards
  labels: {{ merge (dict) $monitoring.dashboardLabels $labels | toJson }}
data:
  {{- range $path, $content := .Files.Glob "files/dashboards/*.json" }}
  erode-{{ base $path }}: {{ toString $content | toJson }}
  {{- end }}
{{- end }}
