erode_library(planning
  SOURCES course_points.cc estimates.cc image_estimates.cc model_grid.cc planner.cc run_list.cc
          training_planner.cc
  USES erode_pipelines)
