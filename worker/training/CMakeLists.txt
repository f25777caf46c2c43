erode_library(image_sgd SOURCES image_sgd.cc USES erode_image_runners)
set(kernels adam.cc text_cnn_learner.cc)
erode_library(training
  SOURCES ${kernels} image_learner.cc trainer.cc words.cc
  USES erode_erosion erode_image_sgd erode_tokenizer)
# With no fused multiply-adds, the kernels give the same bits at every vector width.
set_source_files_properties(${kernels} image_sgd.cc
  PROPERTIES COMPILE_OPTIONS "-O3;-fno-math-errno;-fno-trapping-math;-ffp-contract=off")

erode_library(retraining SOURCES retraining.cc retraining_pool.cc strategies.cc
              USES erode_erosion erode_image_sgd)
