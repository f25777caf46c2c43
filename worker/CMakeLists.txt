add_subdirectory(tokenizer)

if(ERODE_SERVICE)
  add_subdirectory(data/hub)
endif()
