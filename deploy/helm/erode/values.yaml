# No value is a secret. Those that end in `Secret` name one; docs/deployment.md makes them.

image:
  # Required: where you pushed the images that docker/Dockerfile builds.
  repository: ""
  # Default: the chart's appVersion. Workers with GPUs add -cuda.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

database:
  # Required.
  host: ""
  port: 5432
  name: erode
  user: erode
  sslmode: require
  # Holds `password`.
  passwordSecret: erode-database
  # Holds `ca.crt`, for an sslmode of verify-ca or verify-full.
  caSecret: ""

coordinator:
  replicas: 2
  # Holds server.pem, server.key and first-tokens.
  credentialsSecret: erode-coordinator
  # More options for erode-server.
  extraArgs: []
  resources:
    requests: {cpu: 500m, memory: 512Mi}
  nodeSelector: {}
  tolerations: []

# The API. It carries its own TLS, so anything in front of it must pass TCP through.
service:
  type: ClusterIP
  port: 7443
  annotations: {}

workers:
  # Holds worker.token and ca.pem.
  credentialsSecret: erode-worker
  # Holds `token`, for gated models on the Hugging Face hub.
  hubTokenSecret: ""
  # A claim for downloaded models that all workers can write. Without it, each pod downloads anew.
  hubCacheClaim: ""
  # Read-only volumes, such as {claim: corpora, path: /data}. Grant users data roots under them.
  data: []
  # Groups that may read those volumes.
  supplementalGroups: []

  # What a pool has unless it says otherwise.
  defaults:
    # Without `autoscaling`.
    replicas: 1
    # Above 0, each worker spreads its model over this many GPUs.
    gpus: 0
    # Also the number of cores requested.
    threads: 4
    # Both request and limit.
    memory: 16Gi
    # More options for erode-worker, and more of its environment.
    extraArgs: []
    env: {}
    nodeSelector: {}
    tolerations: []
    runtimeClassName: ""
    priorityClassName: ""
    # KEDA starts workers as jobs while tasks wait, and each leaves by itself when it is idle.
    autoscaling:
      enabled: false
      maxWorkers: 8
      readyTasksPerWorker: 20
      idleSeconds: 300

  pools:
    cpu: {}
    gpu: {gpus: 1, replicas: 0, memory: 64Gi}

monitoring:
  # These two need the Prometheus Operator.
  serviceMonitor: false
  rules: false
  # Labels by which your Prometheus selects them.
  labels: {}
  # ConfigMaps for Grafana's sidecar.
  dashboards: false
  dashboardLabels: {grafana_dashboard: "1"}
  # Where KEDA reads the queue's depth.
  prometheusUrl: ""
