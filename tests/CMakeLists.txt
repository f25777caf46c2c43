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

add_subdirectory(worker/tokenizer)

if(ERODE_SERVICE)
  add_subdirectory(worker/data/hub)
endif()
