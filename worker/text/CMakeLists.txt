erode_library(text
  SOURCES answer_choices.cc answer_passages.cc answers.cc gibberish.cc number_series.cc
          symptoms.cc wording.cc words.cc
  USES erode_base erode_messages)
