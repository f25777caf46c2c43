# The fields of other projects' kinds that the chart uses, after their API references. The test
# makes a CustomResourceDefinition of each; any other field is then refused.
- group: monitoring.coreos.com
  version: v1
  kind: ServiceMonitor
  spec:
    type: object
    required: [endpoints, selector]
    properties:
      jobLabel: &text {type: string}
      selector:
        type: object
        properties:
          matchLabels: &texts {type: object, additionalProperties: *text}
      endpoints:
        type: array
        items:
          type: object
          properties: {port: *text, interval: *text}

- group: monitoring.coreos.com
  version: v1
  kind: PrometheusRule
  spec:
    type: object
    properties:
      groups:
        type: array
        items:
          type: object
          required: [name]
          properties:
            name: *text
            rules:
              type: array
              items:
                type: object
                required: [expr]
                properties: {alert: *text, expr: *text, for: *text, labels: *texts, annotations: *texts}

- group: keda.sh
  version: v1alpha1
  kind: ScaledJob
  spec:
    type: object
    required: [jobTargetRef, triggers]
    properties:
      # The spec of a Job, which the test submits as one.
      jobTargetRef: {type: object, x-kubernetes-preserve-unknown-fields: true}
      maxReplicaCount: &count {type: integer}
      pollingInterval: *count
      successfulJobsHistoryLimit: *count
      failedJobsHistoryLimit: *count
      triggers:
        type: array
        items:
          type: object
          required: [type, metadata]
          properties:
            type: {type: string, enum: [prometheus]}
            metadata:
              type: object
              required: [serverAddress, query, threshold]
              properties: {serverAddress: *text, query: *text, threshold: *text}
