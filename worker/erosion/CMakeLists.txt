set(kernels gaussian_noise.cc neuron_deactivation.cc rewrite.cc synapse_pruning.cc
            triangular_noise.cc uniform_noise.cc)
erode_library(erosion
  SOURCES ${kernels} checkpoint.cc damage.cc focal_noise.cc neurons.cc noise.cc selection.cc
          training_noise.cc
  USES erode_models)
# The kernels vectorise only without errno and traps. With no fused multiply-adds, they give the
# same bits at every vector width.
set_source_files_properties(${kernels}
  PROPERTIES COMPILE_OPTIONS "-O3;-fno-math-errno;-fno-trapping-math;-ffp-contract=off")
