cmake_minimum_required(VERSION 3.25)
project(erode VERSION 0.1.0 LANGUAGES CXX)

option(ERODE_SERVICE "Build the programs; without it, only the engine and its tests" ON)
option(ERODE_TESTS "Build the unit tests" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

add_subdirectory(proto)
add_subdirectory(common)
add_subdirectory(worker)
if(ERODE_SERVICE)
  add_subdirectory(server)
  add_subdirectory(client)
endif()

if(ERODE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
