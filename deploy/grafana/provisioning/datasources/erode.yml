# Grafana fills in the variables from its environment.
apiVersion: 1
datasources:
  - name: erode fleet
    uid: erode-prometheus
    type: prometheus
    access: proxy
    url: $ERODE_PROMETHEUS_URL
    jsonData:
      timeInterval: 15s

  - name: erode science
    uid: erode-postgres
    type: grafana-postgresql-datasource
    url: $ERODE_POSTGRES_ADDRESS
    user: erode_reader
    jsonData:
      database: erode
      sslmode: $ERODE_POSTGRES_SSLMODE
      postgresVersion: 1500
      # The role may hold 10.
      maxOpenConns: 5
      maxIdleConns: 2
      maxIdleConnsAuto: false
    secureJsonData:
      password: $ERODE_READER_PASSWORD
