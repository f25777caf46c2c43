set(ERODE_WARNINGS -Wall -Wextra -Wshadow -Wno-sign-compare -Wno-missing-field-initializers)

# erode_library(NAME SOURCES ... USES ...): the static library erode_NAME.
function(erode_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  add_library(erode_${name} STATIC ${arg_SOURCES})
  target_include_directories(erode_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_compile_options(erode_${name} PRIVATE ${ERODE_WARNINGS} -Werror)
  target_link_libraries(erode_${name} PUBLIC ${arg_USES})
endfunction()

# erode_program(NAME SOURCES ... USES ...): an executable that the `programs` target builds.
add_custom_target(programs)
function(erode_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  add_executable(${name} ${arg_SOURCES})
  target_compile_options(${name} PRIVATE ${ERODE_WARNINGS} -Werror)
  target_compile_definitions(${name} PRIVATE ERODE_VERSION="${PROJECT_VERSION}")
  target_link_libraries(${name} PRIVATE ${arg_USES})
  target_link_options(${name} PRIVATE LINKER:--as-needed)
  add_dependencies(programs ${name})
  # Otherwise CMake pads the path with empty entries, each of which means the current folder.
  set_target_properties(${name} PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
  set_target_properties(${name} PROPERTIES INSTALL_RPATH "$ORIGIN/../lib"
                                           INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS ${name})
endfunction()

if(ERODE_SERVICE)
  install(DIRECTORY examples proto DESTINATION share/erode PATTERN CMakeLists.txt EXCLUDE)
  install(DIRECTORY deploy/grafana deploy/postgres deploy/prometheus deploy/systemd
          DESTINATION share/erode USE_SOURCE_PERMISSIONS)
endif()

# erode_embed(TARGET FILE...): each file becomes a raw string literal, to be included as
# "embedded/<its name>.inc".
function(erode_embed target)
  foreach(file IN LISTS ARGN)
    cmake_path(GET file FILENAME name)
    file(READ ${file} content)
    file(CONFIGURE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/embedded/${name}.inc
         CONTENT "R\"embedded(@content@)embedded\"\n" @ONLY)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  endforeach()
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endfunction()
