# The engine, which needs no part of the service.
add_subdirectory(tokenizer)
add_subdirectory(chat)
add_subdirectory(text)
add_subdirectory(models)
add_subdirectory(erosion)
add_subdirectory(training)
add_subdirectory(pipelines)
add_subdirectory(planning)

if(ERODE_SERVICE)
  add_subdirectory(data)
  add_subdirectory(runtime)
endif()
