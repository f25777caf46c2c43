apiVersion: 1
providers:
  - name: erode
    folder: erode
    type: file
    options:
      path: /etc/grafana/erode
