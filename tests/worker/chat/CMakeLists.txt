# For test_chat.py.
add_executable(encode_chat encode_chat.cc)
target_compile_options(encode_chat PRIVATE ${ERODE_WARNINGS} -Werror)
target_link_libraries(encode_chat PRIVATE erode_chat)
