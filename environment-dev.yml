# Linters, the reference implementations that tests and benchmarks compare erode with, and the
# programs that deployments are tested against.
name: erode-dev
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13
  - pip
  - pytorch=2.10.0=cpu_mkl*
  - transformers=5.9
  - tokenizers=0.22
  - torchvision=0.25=cpu*
  - timm=1.0
  - pillow=12.3
  - scipy=1.18
  - pyarrow=24
  - pytest=9.1
  - grpcurl=1.9
  - grpcio=1.78
  - protobuf=6.33
  - psycopg=3.2
  - pyyaml=6.0
  - prometheus=2.34
  - kubernetes-helm=4.2
  - kubernetes-server=1.34
  - kubernetes-client=1.34
  - etcd=3.4
  - docker-compose=5.5
  - rattler-build=0.63
  - micromamba=2.9.0
  - buf=1.66
  - clang-tools=22.1
  - clang-22=22.1  # The built-in headers, which clang-tidy needs.
  - clang-format=22.1
  - mypy=1.20
  - ruff=0.16
  - shellcheck=0.11
