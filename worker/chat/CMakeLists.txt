erode_library(chat
  SOURCES chat.cc jinja.cc jinja_expression.cc jinja_source.cc jinja_values.cc
  USES erode_messages erode_tokenizer)
