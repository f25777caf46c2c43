erode_library(planning SOURCES estimates.cc image_estimates.cc planner.cc run_list.cc
                               training_planner.cc
              USES erode_pipelines)
