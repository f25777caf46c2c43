# A sentiment CNN's accuracy as it loses synapses, and as it loses whole neurons.
#
# sentiment-noise.yaml says where to get the data. The paper trains for 100 epochs on a quarter of
# all 1,600,000 tweets (`sample: 0.25`).
model:
  architecture: text_cnn
  train:
    data: {files: $ERODE_DATA/sentiment140/training.sample.csv, format: sentiment140}
    epochs: 2
    seeds: [1, 2, 3]
grid:
  method: [synapse_pruning, neuron_deactivation]
  fraction: [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1]
  seeds: [1, 2, 3]
evaluate:
  - classification: {}
