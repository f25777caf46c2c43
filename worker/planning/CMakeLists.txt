erode_library(planning SOURCES planner.cc USES erode_pipelines)
