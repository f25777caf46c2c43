erode_library(image_models SOURCES graph.cc USES erode_models)
