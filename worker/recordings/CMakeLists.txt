erode_library(geometry_command SOURCES geometry_command.cc
              USES erode_manifolds erode_recordings erode_spec nlohmann_json::nlohmann_json)
erode_program(erode-geometry SOURCES main.cc USES erode_geometry_command CLI11::CLI11)
