# decay-and-retraining.yaml at the paper's size, for a GPU or a cluster. It needs all of CIFAR-100, and
# its 1,800 retrained models take about 27 GB in the database.
#
# The paper's VGG19 was pretrained on ImageNet. For that, write `source: timm/vgg19_bn.tv_in1k` in place
# of the architecture.
model:
  architecture: vgg19
  train:
    images: $ERODE_DATA/cifar-100-binary
    epochs: 100
    batch_size: 128
    prune: {keep: 0.184, epochs: 40}
grid:
  method: synaptic_decay
  retraining: [none, random, accuracy, entropy]
  retrain_size: [500, 1000, 3000]
  seeds: {count: 10}
evaluate:
  - classification: {}
  - geometry: {}
