# Everything needed to build and run erode. `./erode` creates it on first use.
name: erode
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Build
  - gxx_linux-64=15
  - cmake=4.4
  - ninja=1.13
  - ccache=4.14
  - mold=2.40
  - pkg-config=0.29
  # Engine
  - libtorch=2.10.0=cpu_mkl*
  - libabseil=20260107
  - libprotobuf=6.33
  - nlohmann_json=3.12
  - pcre2=10.47
  - libutf8proc=2.11
  - openssl=3.6
  # Data
  - libarrow=24
  - libparquet=24
  - cpr=1.14
  - libiconv=1.18
  - libpng=1.6
  - libjpeg-turbo=3.2
  - yaml-cpp=0.8
  # Service
  - libgrpc=1.78
  - libpqxx=8.0
  - postgresql=18
  - prometheus-cpp=1.3
  - cli11=2.7
  # Unit tests
  - gtest=1.17
  - gmock=1.17
  - rapidcheck=2023.4
