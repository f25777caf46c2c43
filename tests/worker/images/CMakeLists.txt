# For test_pretrained.py.
add_executable(image_logits image_logits.cc)
target_compile_options(image_logits PRIVATE ${ERODE_WARNINGS} -Werror)
target_link_libraries(image_logits PRIVATE erode_image_runners)
