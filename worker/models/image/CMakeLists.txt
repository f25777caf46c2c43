erode_library(image_models SOURCES batch.cc graph.cc USES erode_models)
erode_library(image_runners SOURCES runner.cc torch_runner.cc USES erode_image_models)
