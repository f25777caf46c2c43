# A sentiment CNN's accuracy as noise grows in its convolutions, its dense layer, or both.
#
# The data is Sentiment140 (Go, Bhayani and Huang 2009): trainingandtestdata.zip, from
# cs.stanford.edu/people/alecmgo. training.sample.csv is any balanced sample of the rows of its
# training.1600000.processed.noemoticon.csv; 65,000 are enough. The paper's settings are
#   data: {files: $ERODE_DATA/sentiment140/training.1600000.processed.noemoticon.csv,
#          format: sentiment140, sample: 0.25}
#   epochs: 100
model:
  architecture: text_cnn
  train:
    data: {files: $ERODE_DATA/sentiment140/training.sample.csv, format: sentiment140}
    epochs: 2
    seeds: [1, 2, 3]
grid:
  method: gaussian_noise
  sigma: {from: 1e-4, to: 1, points: 9, scale: log}
  layers: [all/conv, all/dense, all]
  seeds: [1, 2, 3]
evaluate:
  - classification: {}
