erode_library(planning SOURCES planner.cc run_list.cc training_planner.cc USES erode_pipelines)
