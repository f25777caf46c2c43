#include "worker/training/image_sgd.h"

#include <cmath>
#include <limits>

#include <ATen/ops/arange.h>
#include <c10/core/InferenceMode.h>

#include "tests/worker/each_device.h"
#include "tests/worker/random_image_model.h"
#include "worker/models/devices.h"
#include "worker/models/image/torch_runner.h"

namespace erode {
namespace {

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

class ImageSgdTest : public DeviceTest {
 protected:
  void SetUp() override {
    if (CountGpus() == 0) {
      AllowSimulatedAutograd();
    } else if (simulated()) {
      GTEST_SKIP() << "autograd serves the GPUs";
    }
  }

  static std::vector<at::Tensor> WeightsOf(const ImageGraph& graph) {
    return CopiesOf(RandomWeights(graph), DevicesOf(devices()).back());
  }

  // So that the weights are as a subject's are.
  const c10::InferenceMode inference_;
  const ImageGraph graph_ = ImageGraphOf(kTinyResNet);
  const LabelledBatch batch_ = RandomBatch(graph_, 7);
};

TEST_P(ImageSgdTest, TakesTheStepsThatAreWorkedOutByHand) {
  // With no weights but the last biases, those are the logits.
  const std::vector<at::Tensor> weights = WeightsOf(graph_);
  for (const at::Tensor& weight : weights) weight.zero_();
  ImageSgd sgd(graph_, weights, {.momentum = 0.5, .weight_decay = 0.1});
  const std::vector<int32_t> labels(7, 2);
  const auto biases = [&](int label) { return weights.back().cpu()[label].item<double>(); };

  // Each class has a chance of 1/4, so the gradients are 1/4, and -3/4 for the right one.
  sgd.Step(batch_.images, labels, 2);
  EXPECT_NEAR(biases(0), -0.5, 1e-6);
  EXPECT_NEAR(biases(2), 1.5, 1e-6);

  EXPECT_NEAR(sgd.Step(batch_.images, labels, 1)[0][2].item<double>(), 1.5, 1e-6);
  const double wrong = 1 / (3 + std::exp(2));
  EXPECT_NEAR(biases(0), -0.5 - (wrong + (0.1 * -0.5) + (0.5 * 0.25)), 1e-6);
  EXPECT_NEAR(biases(2), 1.5 - ((-3 * wrong) + (0.1 * 1.5) + (0.5 * -0.75)), 1e-6);
  EXPECT_NEAR(sgd.runner().Infer(batch_.images)[0][2].item<double>(), biases(2), 1e-6);
}

TEST_P(ImageSgdTest, FollowsAutogradInDoubles) {
  for (const Statistics statistics : {Statistics::kFrozen, Statistics::kBatch}) {
    const std::vector<at::Tensor> weights = WeightsOf(graph_);
    ImageSgd sgd(graph_, weights, {.statistics = statistics});
    const std::vector<at::Tensor> expected = CopiesOf(RandomWeights(graph_), at::kDouble);
    const std::vector<at::Tensor> gradients = CopiesOf(expected);
    for (const at::Tensor& gradient : gradients) gradient.zero_();
    for (int step = 0; step < 3; ++step) {
      // Inference between steps must leave nothing stale behind.
      sgd.runner().Infer(batch_.images);
      sgd.Step(batch_.images, batch_.labels, 0.02);
      MakeTorchRunner(graph_, expected)
          ->Differentiate(batch_.images, batch_.labels, statistics, gradients);
      for (size_t i = 0; i < weights.size(); ++i) expected[i].sub_(gradients[i], 0.02);
    }
    for (size_t i = 0; i < weights.size(); ++i) {
      EXPECT_LT(weights[i].cpu().sub(expected[i]).abs().max().item<double>(), 1e-5)
          << graph_.anatomy().tensors[i].name;
    }
  }
}

TEST_P(ImageSgdTest, KeepsTheBitsOfFrozenWeightsWhateverTheirGradient) {
  for (const SgdOptions options : {SgdOptions{}, SgdOptions{0.9, 0.1, Statistics::kBatch}}) {
    const std::vector<at::Tensor> weights = WeightsOf(graph_);
    const int index = graph_.layers()[1].weight;
    const at::Tensor weight = weights[index].view(-1);
    weight[0].fill_(1e-41);
    weight[3].fill_(-0.0);
    const at::Tensor before = weight.cpu().clone().view(at::kInt);
    const at::Tensor frozen = at::arange(weight.numel()).remainder(3).eq(0);
    const at::Tensor flags = frozen.to(at::kByte).mul(2);
    ImageSgd sgd(graph_, weights, options);
    sgd.Freeze(index, {flags.data_ptr<uint8_t>(), flags.nbytes()});
    for (const at::Tensor& images : {batch_.images, batch_.images.mul(kNan)}) {
      sgd.Step(images, batch_.labels, 0.1);
      const at::Tensor same = weight.cpu().view(at::kInt).eq(before);
      EXPECT_TRUE(same.masked_select(frozen).all().item<bool>());
      EXPECT_LT(same.sum().item<int>(), weight.numel() / 2);
    }
    EXPECT_TRUE(weight.cpu().isfinite().equal(frozen));
  }
}

ERODE_TEST_ON_EACH_DEVICE_IN_FP32(ImageSgdTest);

}  // namespace
}  // namespace erode
