set(kernels factorization.cc manifold.cc matrix.cc nnls.cc points.cc shared_factors.cc)
erode_library(analysis SOURCES ${kernels} geometry.cc layer_survey.cc similarity.cc
              USES erode_models)
set_source_files_properties(${kernels}
  PROPERTIES COMPILE_OPTIONS "-O3;-fno-math-errno;-fno-trapping-math;-ffp-contract=fast")
