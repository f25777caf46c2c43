{{- $component := list . "coordinator" }}
{{- $database := .Values.database }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-coordinator
  labels: {{- include "erode.labels" $component | nindent 4 }}
spec:
  replicas: {{ .Values.coordinator.replicas }}
  # A new release migrates the database, so no old one may be running. Workers wait meanwhile.
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "erode.selector" $component | nindent 6 }}
  template:
    metadata:
      labels: {{- include "erode.labels" $component | nindent 8 }}
    spec:
      {{- include "erode.pod" (list . list) | nindent 6 }}
      nodeSelector: {{ toJson .Values.coordinator.nodeSelector }}
      tolerations: {{ toJson .Values.coordinator.tolerations }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "erode.selector" $component | nindent 14 }}
      containers:
        - name: coordinator
          image: {{ include "erode.image" . | quote }}
          {{- include "erode.container" . | nindent 10 }}
          command: [erode-server]
          args:
            - --listen=0.0.0.0:7443
            - --listen=unix:/run/erode/api.sock
            - --credentials=/etc/erode
            - --metrics=0.0.0.0:9400
            {{- range .Values.coordinator.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: PGHOST, value: {{ quote $database.host }}}
            - {name: PGPORT, value: {{ quote $database.port }}}
            - {name: PGDATABASE, value: {{ quote $database.name }}}
            - {name: PGUSER, value: {{ quote $database.user }}}
            - {name: PGSSLMODE, value: {{ quote $database.sslmode }}}
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: {{ quote $database.passwordSecret }}, key: password}
            {{- if $database.caSecret }}
            - {name: PGSSLROOTCERT, value: /etc/postgresql/ca.crt}
            {{- end }}
          ports:
            - {name: api, containerPort: 7443}
            - {name: metrics, containerPort: 9400}
          # Kubernetes' gRPC probe cannot speak TLS. The port opens once migrations are done.
          startupProbe:
            tcpSocket: {port: api}
            periodSeconds: 2
            failureThreshold: 900
          # A real call, which reaches the database.
          readinessProbe:
            exec:
              command: [erode, "--server=unix:/run/erode/api.sock", list, --limit=1]
            timeoutSeconds: 5
          # A restart would not bring the database back, so this does not depend on it.
          livenessProbe:
            tcpSocket: {port: metrics}
          resources: {{ toJson .Values.coordinator.resources }}
          volumeMounts:
            - {name: credentials, mountPath: /etc/erode, readOnly: true}
            - {name: socket, mountPath: /run/erode}
            {{- if $database.caSecret }}
            - {name: database-ca, mountPath: /etc/postgresql, readOnly: true}
            {{- end }}
      volumes:
        - name: credentials
          {{- include "erode.secretVolume" (list .Values.coordinator.credentialsSecret "server.pem" "server.key" "first-tokens") | nindent 10 }}
        - {name: socket, emptyDir: {}}
        {{- if $database.caSecret }}
        - name: database-ca
          {{- include "erode.secretVolume" (list $database.caSecret "ca.crt") | nindent 10 }}
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Release.Name }}-coordinator
  labels: {{- include "erode.labels" $component | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "erode.selector" $component | nindent 6 }}
