add_subdirectory(hub)

erode_library(tables SOURCES arrow_tables.cc json_lines.cc text_decoder.cc
              USES erode_inputs nlohmann_json::nlohmann_json)
target_link_libraries(erode_tables PRIVATE Arrow::arrow_shared Parquet::parquet_shared ${ICONV_LIBRARY})
erode_library(recordings SOURCES npy.cc point_labels.cc recording.cc USES erode_tables)
erode_library(data SOURCES exif.cc picture_decoder.cc spec_inputs.cc
              USES erode_hub erode_pipelines erode_tables)
target_link_libraries(erode_data PRIVATE PNG::PNG libjpeg-turbo::turbojpeg)
erode_embed(erode_data ${CMAKE_CURRENT_SOURCE_DIR}/builtin/iq.jsonl
            ${CMAKE_CURRENT_SOURCE_DIR}/builtin/iq_generation.jsonl)
