erode_library(planning SOURCES estimates.cc planner.cc run_list.cc training_planner.cc
              USES erode_pipelines)
