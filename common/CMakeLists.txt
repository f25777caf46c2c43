erode_library(base
  SOURCES cores.cc data_roots.cc file_pack.cc files.cc input_files.cc mapped_file.cc sha256.cc text.cc
  USES absl::log absl::log_initialize absl::statusor absl::strings absl::str_format
       absl::flat_hash_map absl::flat_hash_set absl::synchronization absl::time OpenSSL::Crypto
       PkgConfig::utf8proc)
erode_library(spec
  SOURCES spec/check.cc spec/course.cc spec/course_check.cc spec/field_rules.cc spec/grid.cc
          spec/model_check.cc spec/reflection.cc
  USES erode_base erode_messages)

if(ERODE_SERVICE)
  erode_library(spec_reader SOURCES spec/reader.cc spec/yaml_decoder.cc
                USES erode_spec utf8_range::utf8_validity yaml-cpp::yaml-cpp)
  erode_library(rpc SOURCES rpc/blobs.cc rpc/channel.cc rpc/credentials.cc
                USES erode_base erode_services)
  erode_library(metrics_endpoint SOURCES metrics_endpoint.cc USES erode_base prometheus-cpp::pull)
endif()
