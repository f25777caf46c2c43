# The conda package. docs/install.md says how to build it. Its pins are those of environment.yml.
context:
  flavour: ${{ "cpu" if cuda == "none" else "cuda" }}

package:
  name: erode
  version: 0.1.0

source:
  path: ../..

build:
  number: 0
  string: ${{ flavour }}_h${{ hash }}_0
  script:
    # With a clone's flags, it computes the same values as a clone.
    - unset CXXFLAGS CPPFLAGS
    - >-
      cmake -S . -B build -G Ninja $CMAKE_ARGS -DCMAKE_BUILD_TYPE=Release
      -DCMAKE_INSTALL_PREFIX="$PREFIX" -DCMAKE_PREFIX_PATH="$PREFIX" -DCMAKE_LINKER_TYPE=MOLD
      -DERODE_TESTS=OFF -DERODE_CUDA=${{ "OFF" if cuda == "none" else "ON" }}
    - cmake --build build --target programs --parallel ${{ env.get("ERODE_BUILD_JOBS", default="$CPU_COUNT") }}
    - cmake --install build --strip

requirements:
  build:
    - ${{ compiler("cxx") }}
    - ${{ stdlib("c") }}
    - cmake 4.4.*
    - ninja 1.13.*
    - mold 2.40.*
    - pkg-config 0.29.*
    - if: cuda != "none"
      then: cuda-nvcc ${{ cuda }}.*
  host:
    - if: cuda == "none"
      then: libtorch ==2.10.0 cpu_mkl*
      else:
        - libtorch ==2.10.0 cuda130*
        - cuda-version ${{ cuda }}.*
        - cuda-cudart-dev ${{ cuda }}.*
    - libabseil 20260107.*
    - libprotobuf 6.33.*
    - nlohmann_json 3.12.*
    - pcre2 10.47.*
    - libutf8proc 2.11.*
    - openssl 3.6.*
    - libarrow 24.*
    - libparquet 24.*
    - cpr 1.14.*
    - libiconv 1.18.*
    - libpng 1.6.*
    - libjpeg-turbo 3.2.*
    - yaml-cpp 0.8.*
    - libgrpc 1.78.*
    - libpqxx 8.0.*
    - postgresql 18.*
    - prometheus-cpp 1.3.*
    - cli11 2.7.*
  run:
    - if: cuda == "none"
      then: libtorch ==2.10.0 cpu_mkl*
      else: libtorch ==2.10.0 cuda130*
    # Local mode starts it.
    - postgresql 18.*

tests:
  - script:
      - erode --version
      - erode-geometry --version
      - erode-server --version
      - erode-worker --version
      - test -f "$PREFIX/share/erode/examples/quickstart.yaml"

about:
  summary: Damages neural networks on purpose, and measures their decline
  license: Apache-2.0
  license_file: LICENSE
