# erode_protos(NAME [GRPC] FOLDER F FILES ... USES ...): the library erode_NAME of generated code.
function(erode_protos name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "GRPC" "FOLDER" "FILES;USES")
  list(TRANSFORM arg_FILES PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/${arg_FOLDER}/)
  add_library(erode_${name} STATIC)
  target_include_directories(erode_${name} SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(erode_${name} PUBLIC protobuf::libprotobuf ${arg_USES})
  protobuf_generate(TARGET erode_${name} PROTOS ${arg_FILES}
                    IMPORT_DIRS ${CMAKE_CURRENT_SOURCE_DIR})
  if(arg_GRPC)
    protobuf_generate(TARGET erode_${name} PROTOS ${arg_FILES} LANGUAGE grpc
                      IMPORT_DIRS ${CMAKE_CURRENT_SOURCE_DIR}
                      GENERATE_EXTENSIONS .grpc.pb.h .grpc.pb.cc
                      PLUGIN "protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>")
  endif()
endfunction()

erode_protos(messages FOLDER erode/v1
             FILES images.proto interview.proto options.proto plan.proto results.proto spec.proto
                   task.proto training.proto geometry.proto)
if(ERODE_SERVICE)
  erode_protos(services GRPC FOLDER erode/v1
               FILES admin_service.proto blob_service.proto schedule_service.proto
                     sweep_service.proto worker_service.proto
               USES erode_messages gRPC::grpc++)
  erode_protos(health FOLDER grpc/health/v1 FILES health.proto)
endif()
