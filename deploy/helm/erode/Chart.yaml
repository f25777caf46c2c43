apiVersion: v2
name: erode
description: Coordinators and workers for sweeps of damage to neural networks
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
