add_subdirectory(tokenizer)
