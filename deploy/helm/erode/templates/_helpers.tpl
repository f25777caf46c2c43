{{/* These take (list ROOT COMPONENT). */}}
{{- define "erode.selector" -}}
app.kubernetes.io/name: erode
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "erode.labels" -}}
{{ include "erode.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "erode.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* What all pods share. Takes (list ROOT SUPPLEMENTAL_GROUPS). */}}
{{- define "erode.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
# On SIGTERM a worker hands its tasks back, and may spend 20 seconds sending finished ones.
terminationGracePeriodSeconds: 30
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  # Secrets are readable through this group alone.
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  supplementalGroups: {{ last . | toJson }}
  seccompProfile: {type: RuntimeDefault}
{{- with (first .).Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "erode.container" -}}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* A volume of only the named keys. Takes (list SECRET KEY...). */}}
{{- define "erode.secretVolume" -}}
secret:
  secretName: {{ first . | quote }}
  defaultMode: 288 # 0440
  items:
    {{- range rest . }}
    - {key: {{ . }}, path: {{ . }}}
    {{- end }}
{{- end }}
