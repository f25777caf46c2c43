# Linters, and the reference implementations that tests and benchmarks compare erode with.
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
  - scipy=1.18
  - pyarrow=24
  - pytest=9.1
  - grpcurl=1.9
  - micromamba=2.9.0
  - buf=1.66
  - clang-tools=22.1
  - clang-22=22.1  # The built-in headers, which clang-tidy needs.
  - clang-format=22.1
  - mypy=1.20
  - ruff=0.16
  - shellcheck=0.11
