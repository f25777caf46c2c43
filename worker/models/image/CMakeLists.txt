erode_library(image_models
  SOURCES batch.cc families.cc folder.cc graph.cc pruning.cc recognition.cc
  USES erode_models)
erode_library(image_runners
  SOURCES runner.cc torch_runner.cc cpu/convolution.cc cpu/cpu_runner.cc cpu/kernels.cc
          cpu/layer.cc cpu/normalization.cc cpu/workspace.cc
  USES erode_image_models)
add_subdirectory(cpu/loops)
