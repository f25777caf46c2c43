erode_library(pipelines
  SOURCES battery.cc battery_items.cc engine.cc experiment.cc inputs.cc item_tree.cc
          language_subject.cc perplexity.cc pipeline.cc subject.cc
  USES erode_erosion erode_tokenizer)
