# `--variant cuda=13.0` builds for NVIDIA GPUs.
cuda: [none]
cxx_compiler: [gxx]
cxx_compiler_version: ["15"]
c_stdlib: [sysroot]
c_stdlib_version: ["2.28"]
