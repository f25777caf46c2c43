erode_library(tokenizer
  SOURCES added_tokens.cc bpe.cc detokenizer.cc document.cc normalizer.cc oniguruma.cc
          post_processor.cc pre_tokenizer.cc regex.cc tokenizer.cc unicode.cc
  USES erode_base nlohmann_json::nlohmann_json PkgConfig::pcre2 PkgConfig::utf8proc)
