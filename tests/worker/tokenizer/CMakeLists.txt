erode_test(tokenizer SOURCES tokenizer_test.cc USES erode_tokenizer)

# For test_agreement.py.
add_executable(tokenize tokenize.cc)
target_compile_options(tokenize PRIVATE ${ERODE_WARNINGS} -Werror)
target_link_libraries(tokenize PRIVATE erode_tokenizer)
