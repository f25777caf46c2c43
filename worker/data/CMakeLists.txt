add_subdirectory(hub)

erode_library(data SOURCES arrow_tables.cc exif.cc json_lines.cc picture_decoder.cc spec_inputs.cc
                           text_decoder.cc
              USES erode_hub erode_pipelines)
erode_library(recordings SOURCES npy.cc point_labels.cc recording.cc USES erode_data)
target_link_libraries(erode_data PRIVATE Arrow::arrow_shared Parquet::parquet_shared ${ICONV_LIBRARY}
                      PNG::PNG libjpeg-turbo::turbojpeg)
erode_embed(erode_data ${CMAKE_CURRENT_SOURCE_DIR}/builtin/iq.jsonl
            ${CMAKE_CURRENT_SOURCE_DIR}/builtin/iq_generation.jsonl)
