add_subdirectory(hub)

erode_library(data SOURCES arrow_tables.cc json_lines.cc text_decoder.cc spec_inputs.cc
              USES erode_hub erode_pipelines)
target_link_libraries(erode_data PRIVATE Arrow::arrow_shared Parquet::parquet_shared ${ICONV_LIBRARY})
erode_embed(erode_data ${CMAKE_CURRENT_SOURCE_DIR}/builtin/iq.jsonl
            ${CMAKE_CURRENT_SOURCE_DIR}/builtin/iq_generation.jsonl)
