set(kernels factorization.cc manifold.cc matrix.cc nnls.cc points.cc shared_factors.cc)
# This one needs no LibTorch.
erode_library(manifolds SOURCES ${kernels} geometry.cc similarity.cc
              USES erode_base OpenMP::OpenMP_CXX)
erode_library(analysis SOURCES layer_survey.cc USES erode_manifolds erode_models)
set_source_files_properties(${kernels}
  PROPERTIES COMPILE_OPTIONS "-O3;-fno-math-errno;-fno-trapping-math;-ffp-contract=fast")
