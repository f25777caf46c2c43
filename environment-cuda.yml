# What changes in environment.yml for NVIDIA GPUs: a package here replaces the one of its name there.
name: erode
channels:
  - conda-forge
  - nodefaults
dependencies:
  - libtorch=2.10.0=cuda130*
  - cuda-version=13.0
  - cuda-nvcc=13.0
  - cuda-cudart-dev=13.0
