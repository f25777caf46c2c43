erode_library(models
  SOURCES config_json.cc decoder.cc decoder_config.cc decoder_layout.cc devices.cc dtype.cc
          fingerprint.cc footprint.cc
          generator.cc gpt2.cc head.cc key_value_pool.cc linear.cc llama.cc memory.cc
          model_folder.cc placement.cc rope.cc safetensors.cc slot_attention.cc token_choice.cc token_tree.cc
          tree_attention.cc tree_walk.cc
          class_scores.cc text_batch.cc text_cnn.cc text_convolution.cc trained_model.cc
  USES erode_spec nlohmann_json::nlohmann_json torch OpenMP::OpenMP_CXX)
set_source_files_properties(dtype.cc slot_attention.cc text_cnn.cc PROPERTIES COMPILE_OPTIONS -O3)
set_source_files_properties(text_convolution.cc
  PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math;-ffp-contract=fast")
