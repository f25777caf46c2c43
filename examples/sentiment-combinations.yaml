# Pruning and deactivation, each with noise that comes during training or after it.
#
# sentiment-noise.yaml says where to get the data. The paper trains for 100 epochs on a quarter of
# all 1,600,000 tweets (`sample: 0.25`).
model:
  architecture: text_cnn
  train:
    data: {files: $ERODE_DATA/sentiment140/training.sample.csv, format: sentiment140}
    epochs: 2
    seeds: 1
grid:
  method:
    - synapse_pruning+gaussian_noise
    - neuron_deactivation+gaussian_noise
    - training_noise+synapse_pruning
    - training_noise+neuron_deactivation
  sigma: [0.001, 0.1]
  fraction: [0, 0.2, 0.4, 0.6, 0.8, 0.9]
  seeds: [1, 2, 3]
evaluate:
  - classification: {}
