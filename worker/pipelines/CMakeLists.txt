erode_library(pipelines
  SOURCES battery.cc battery_items.cc experiment.cc inputs.cc perplexity.cc pipeline.cc subject.cc
  USES erode_erosion erode_tokenizer)
