erode_library(base
  SOURCES files.cc sha256.cc
  USES absl::log absl::statusor absl::strings absl::str_format absl::flat_hash_map
       absl::flat_hash_set absl::synchronization absl::time OpenSSL::Crypto PkgConfig::utf8proc)
