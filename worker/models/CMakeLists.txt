erode_library(models
  SOURCES config_json.cc decoder.cc decoder_config.cc decoder_layout.cc dtype.cc fingerprint.cc
          gpt2.cc head.cc linear.cc llama.cc memory.cc model_folder.cc rope.cc safetensors.cc
          token_tree.cc tree_attention.cc
  USES erode_spec nlohmann_json::nlohmann_json torch)
set_source_files_properties(dtype.cc PROPERTIES COMPILE_OPTIONS -O3)
