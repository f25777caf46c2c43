# A VGG's synapses decay in ten steps, and three kinds of retraining try to keep its sight.
#
# The data is CIFAR-100 (Krizhevsky 2009): cifar-100-binary.tar.gz, from cs.toronto.edu/~kriz.
# decay-and-retraining-full.yaml has the paper's sizes.
model:
  architecture: vgg11
  width: 0.43
  train:
    images: $ERODE_DATA/cifar-100-binary
    epochs: 30
grid:
  method: synaptic_decay
  retraining: [none, random, accuracy, entropy]
  retrain_size: 500
  seeds: [1, 2, 3]
evaluate:
  - classification: {}
  - geometry: {per_class: false}
