erode_library(erosion
  SOURCES checkpoint.cc damage.cc gaussian_noise.cc neuron_deactivation.cc rewrite.cc selection.cc
          synapse_pruning.cc
  USES erode_models OpenMP::OpenMP_CXX)
# The kernels vectorise only without errno and traps. With no fused multiply-adds, they give the
# same bits at every vector width.
set_source_files_properties(gaussian_noise.cc neuron_deactivation.cc rewrite.cc synapse_pruning.cc
  PROPERTIES COMPILE_OPTIONS "-O3;-fno-math-errno;-fno-trapping-math;-ffp-contract=off")
