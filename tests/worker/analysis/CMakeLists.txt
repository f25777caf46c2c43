erode_test(analysis SOURCES geometry_test.cc layer_survey_test.cc manifold_test.cc matrix_test.cc
           USES erode_analysis)
if(ERODE_SERVICE)
  erode_test(npy SOURCES ../data/npy_test.cc USES erode_recordings)
endif()
