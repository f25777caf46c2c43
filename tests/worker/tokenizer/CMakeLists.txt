# erode_test links this, and conda-forge's Abseil does not have it. These tests do not use it.
if(NOT TARGET absl::status_matchers)
  add_library(absl::status_matchers INTERFACE IMPORTED)
endif()

erode_test(tokenizer SOURCES tokenizer_test.cc USES erode_tokenizer)

# For test_agreement.py.
add_executable(tokenize tokenize.cc)
target_compile_options(tokenize PRIVATE ${ERODE_WARNINGS} -Werror)
target_link_libraries(tokenize PRIVATE erode_tokenizer)
