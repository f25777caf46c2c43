{{/* The pod template of a pool. Takes (dict "root" ROOT "name" NAME "pool" SETTINGS). */}}
{{- define "erode.workerPod" -}}
{{- $root := .root }}
{{- $pool := .pool }}
{{- $workers := $root.Values.workers }}
{{- $devices := list }}
{{- range until (int $pool.gpus) }}
{{- $devices = append $devices (printf "cuda:%d" .) }}
{{- end }}
{{- $tolerations := $pool.tolerations }}
{{- if $devices }}
{{- $tolerations = append $tolerations (dict "key" "nvidia.com/gpu" "operator" "Exists" "effect" "NoSchedule") }}
{{- end -}}
metadata:
  labels:
    {{- include "erode.labels" (list $root "worker") | nindent 4 }}
    erode-pool: {{ quote .name }}
spec:
  {{- include "erode.pod" (list $root $workers.supplementalGroups) | nindent 2 }}
  restartPolicy: {{ ternary "Never" "Always" $pool.autoscaling.enabled }}
  nodeSelector: {{ toJson $pool.nodeSelector }}
  tolerations: {{ toJson $tolerations }}
  {{- with $pool.runtimeClassName }}
  runtimeClassName: {{ quote . }}
  {{- end }}
  {{- with $pool.priorityClassName }}
  priorityClassName: {{ quote . }}
  {{- end }}
  containers:
    - name: worker
      image: {{ print (include "erode.image" $root) (ternary "" "-cuda" (empty $devices)) | quote }}
      {{- include "erode.container" $root | nindent 6 }}
      command: [erode-worker]
      args:
        - --server={{ $root.Release.Name }}:{{ $root.Values.service.port }}
        - --device={{ join "," $devices | default "cpu" }}
        - --threads={{ int $pool.threads }}
        - --metrics=0.0.0.0:9401
        {{- if $pool.autoscaling.enabled }}
        - --idle-seconds={{ int $pool.autoscaling.idleSeconds }}
        {{- end }}
        {{- range $pool.extraArgs }}
        - {{ quote . }}
        {{- end }}
      env:
        - {name: ERODE_TOKEN_FILE, value: /etc/erode/worker.token}
        - {name: ERODE_CA_FILE, value: /etc/erode/ca.pem}
        - {name: XDG_CACHE_HOME, value: /tmp}
        - {name: HF_HUB_CACHE, value: /var/cache/hub}
        {{- with $workers.hubTokenSecret }}
        - name: HF_TOKEN
          valueFrom:
            secretKeyRef: {name: {{ quote . }}, key: token}
        {{- end }}
        {{- range $name, $value := $pool.env }}
        - {name: {{ quote $name }}, value: {{ quote $value }}}
        {{- end }}
      ports:
        - {name: metrics, containerPort: 9401}
      startupProbe:
        tcpSocket: {port: metrics}
        periodSeconds: 2
        failureThreshold: 150
      livenessProbe:
        tcpSocket: {port: metrics}
        periodSeconds: 30
      resources:
        requests: {cpu: {{ int $pool.threads }}, memory: {{ $pool.memory }}}
        limits:
          memory: {{ $pool.memory }}
          {{- with $devices }}
          nvidia.com/gpu: {{ len . }}
          {{- end }}
      volumeMounts:
        - {name: credentials, mountPath: /etc/erode, readOnly: true}
        - {name: tmp, mountPath: /tmp}
        - {name: hub, mountPath: /var/cache/hub}
        {{- range $index, $volume := $workers.data }}
        - {name: data-{{ $index }}, mountPath: {{ quote $volume.path }}, readOnly: true}
        {{- end }}
  volumes:
    - name: credentials
      {{- include "erode.secretVolume" (list $workers.credentialsSecret "worker.token" "ca.pem") | nindent 6 }}
    - {name: tmp, emptyDir: {}}
    - name: hub
      {{- with $workers.hubCacheClaim }}
      persistentVolumeClaim: {claimName: {{ quote . }}}
      {{- else }}
      emptyDir: {}
      {{- end }}
    {{- range $index, $volume := $workers.data }}
    - name: data-{{ $index }}
      persistentVolumeClaim: {claimName: {{ quote $volume.claim }}, readOnly: true}
    {{- end }}
{{- end }}
