erode_library(inputs SOURCES inputs.cc USES erode_spec)
erode_library(subjects
  SOURCES engine.cc image_subject.cc language_subject.cc subject.cc
  USES erode_erosion erode_image_runners)
erode_library(pipelines
  SOURCES battery.cc battery_items.cc battery_likelihood.cc battery_rows.cc battery_weights.cc
          battery_written.cc documents.cc generation.cc interview_plan.cc interviewer.cc
          activations.cc experiment.cc geometry.cc geometry_plan.cc item_tree.cc
          perplexity.cc pipeline.cc untrusted.cc
          architecture.cc classification.cc labelled_texts.cc text_cnn_subject.cc text_dataset.cc
          cifar.cc image_architecture.cc image_dataset.cc image_folders.cc
  USES erode_analysis erode_chat erode_inputs erode_subjects erode_text erode_tokenizer
       erode_training)
