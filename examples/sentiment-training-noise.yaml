# A sentiment CNN trained with noise after every step of the optimiser. Each run is a training.
#
# sentiment-noise.yaml says where to get the data. The paper trains for 100 epochs on a quarter of
# all 1,600,000 tweets (`sample: 0.25`), with sigma {from: 1e-4, to: 1, points: 9, scale: log}.
model:
  architecture: text_cnn
  train:
    data: {files: $ERODE_DATA/sentiment140/training.sample.csv, format: sentiment140}
    epochs: 2
    seeds: 1
grid:
  method: training_noise
  sigma: [0.001, 0.00316, 0.01, 0.1]
  layers: [all/conv, all/dense, even, all]
evaluate:
  - classification: {}
