apiVersion: v1
kind: Service
metadata:
  name: {{ quote .Release.Name }}
  labels: {{- include "erode.labels" (list . "api") | nindent 4 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "erode.selector" (list . "coordinator") | nindent 4 }}
  ports:
    - {name: api, port: {{ .Values.service.port }}, targetPort: api}
{{- range list "coordinator" "worker" }}
---
# Metrics need no token, so they stay off the Service that may be published.
apiVersion: v1
kind: Service
metadata:
  name: {{ $.Release.Name }}-{{ . }}-metrics
  labels:
    {{- include "erode.labels" (list $ "metrics") | nindent 4 }}
    erode-job: erode-{{ . }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "erode.selector" (list $ .) | nindent 4 }}
  ports:
    - {name: metrics, port: 9400, targetPort: metrics}
{{- end }}
