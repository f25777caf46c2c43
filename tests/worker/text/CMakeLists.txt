erode_test(text SOURCES answers_test.cc number_series_test.cc symptoms_test.cc
           USES erode_text nlohmann_json::nlohmann_json)
target_compile_definitions(text_test
  PRIVATE LABELLED_RESPONSES="${CMAKE_CURRENT_SOURCE_DIR}/labelled_responses.jsonl")
