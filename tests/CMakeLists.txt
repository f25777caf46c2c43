find_package(GTest CONFIG REQUIRED)
find_library(RAPIDCHECK_LIBRARY rapidcheck REQUIRED)

# erode_test(NAME SOURCES ... USES ...): the GoogleTest program NAME_test.
function(erode_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  add_executable(${name}_test ${arg_SOURCES})
  target_compile_options(${name}_test PRIVATE -O0)
  target_link_libraries(${name}_test PRIVATE ${arg_USES} GTest::gmock_main
                                             ${RAPIDCHECK_LIBRARY})
  add_test(NAME ${name} COMMAND ${name}_test --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT RC_PARAMS=seed=1 TIMEOUT 300)
endfunction()

add_subdirectory(worker/analysis)
add_subdirectory(worker/chat)
add_subdirectory(worker/images)
add_subdirectory(worker/text)
add_subdirectory(worker/tokenizer)
erode_library(random_model SOURCES worker/random_image_model.cc worker/random_model.cc
              USES erode_image_sgd erode_subjects)
# scripts/bundle-engine packs these two, with all that they are built from.
erode_test(engine
  SOURCES worker/erosion/device_damage_test.cc worker/models/devices_test.cc
          worker/models/generator_test.cc worker/models/token_choice_test.cc
          worker/pipelines/image_subject_test.cc worker/pipelines/subject_test.cc
          worker/simulated_devices.cc worker/training/image_sgd_test.cc
  USES erode_random_model)
# Its models are tiny, so more threads would only wait for each other.
set_property(TEST engine APPEND PROPERTY ENVIRONMENT OMP_NUM_THREADS=1)
erode_test(image_kernels SOURCES worker/models/cpu_runner_test.cc USES erode_random_model)
add_executable(engine_bench ../bench/engine.cc)
target_link_libraries(engine_bench PRIVATE erode_random_model)

erode_test(algorithms
  SOURCES worker/erosion/random_test.cc worker/erosion/selection_test.cc
          worker/images/batch_test.cc worker/models/token_tree_test.cc
          worker/training/adam_test.cc worker/training/strategies_test.cc
  USES erode_retraining erode_training)

if(ERODE_SERVICE)
  add_subdirectory(worker/data/hub)
  erode_test(common SOURCES common/course_test.cc common/data_roots_test.cc common/spec_test.cc
                            common/text_test.cc
             USES erode_spec_reader)
  erode_test(store
             SOURCES server/controls_test.cc server/cron_test.cc server/queue_test.cc
                     server/saved_states_test.cc server/schedules_test.cc server/sharing_test.cc
                     server/storage_test.cc
             USES erode_local erode_store)
endif()
