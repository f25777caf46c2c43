erode_library(hub
  SOURCES cache.cc client.cc hub.cc names.cc settings.cc
  USES erode_base cpr::cpr nlohmann_json::nlohmann_json)
