set(kernels chunk.cc device_rewrite.cc rewrite.cc)
erode_library(erosion
  SOURCES ${kernels} checkpoint.cc damage.cc focal_noise.cc gaussian_noise.cc
          neuron_deactivation.cc neurons.cc noise.cc selection.cc synapse_pruning.cc
          synaptic_decay.cc training_noise.cc triangular_noise.cc uniform_noise.cc
  USES erode_models)
# The kernels vectorise only without errno and traps. With no fused multiply-adds, they give the
# same bits at every vector width.
set_source_files_properties(${kernels}
  PROPERTIES COMPILE_OPTIONS "-O3;-fno-math-errno;-fno-trapping-math;-ffp-contract=off")

if(ERODE_CUDA)
  erode_cuda_source(erode_erosion lanes.cu)
  set_source_files_properties(device_rewrite.cc PROPERTIES COMPILE_DEFINITIONS ERODE_CUDA)
endif()
