#include "worker/models/image/cpu/cpu_runner.h"

#include <cmath>
#include <limits>
#include <map>
#include <numeric>

#include <ATen/Parallel.h>
#include <absl/strings/str_cat.h>
#include <gtest/gtest.h>

#include "tests/worker/random_image_model.h"
#include "worker/models/image/torch_runner.h"

namespace erode {
namespace {

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr uint32_t kGraphs = 60;

// Everything that a runner computes, by name.
using Values = std::map<std::string, at::Tensor>;

// With no kernels, LibTorch computes them in doubles.
Values Compute(const ImageGraph& graph, const LabelledBatch& batch, const cpu::Kernels* kernels) {
  const auto weights = CopiesOf(RandomWeights(graph), kernels ? at::kFloat : at::kDouble);
  const auto runner =
      kernels ? MakeCpuRunner(graph, weights, *kernels) : MakeTorchRunner(graph, weights);
  Values values{{"logits", runner->Infer(batch.images)}};
  LayerTaps taps{std::vector<int>(graph.layers().size()), [&](int layer, const at::Tensor& maps) {
                   values[absl::StrCat("tap ", layer)] = maps.clone();
                 }};
  std::iota(taps.layers.begin(), taps.layers.end(), 0);
  runner->Infer(batch.images, &taps);
  for (const Statistics statistics : {Statistics::kFrozen, Statistics::kBatch}) {
    const std::string mode = statistics == Statistics::kFrozen ? "frozen " : "batch ";
    const std::vector<at::Tensor> gradients = CopiesOf(weights);
    for (const at::Tensor& gradient : gradients) gradient.fill_(kNan);
    values[mode + "logits"] =
        runner->Differentiate(batch.images, batch.labels, statistics, gradients);
    for (size_t i = 0; const TensorInfo& tensor : graph.anatomy().tensors) {
      values[mode + tensor.name] = tensor.part == Part::kBuffer ? weights[i].clone() : gradients[i];
      ++i;
    }
  }
  return values;
}

// Names those that differ by more than rounding explains.
std::string Differences(const Values& actual, const Values& expected) {
  std::string differences;
  for (const auto& [name, values] : expected) {
    const auto size = values.abs().max().item<double>();
    const auto error = values.sub(actual.at(name)).abs().max().item<double>();
    if (actual.at(name).sizes() == values.sizes() && error <= 1e-4 * size + 2e-6) continue;
    absl::StrAppend(&differences, name, " is off by ", error, " in ", size, "\n");
  }
  return differences;
}

// Rounding may tip a ReLU or a maximum, which changes the gradients by much more. That is rare, so
// a second batch is tried.
void ExpectAgreement(const ImageGraph& graph, int images) {
  const LabelledBatch batch = RandomBatch(graph, images);
  const Values expected = Compute(graph, batch, nullptr);
  for (const cpu::Kernels* kernels : cpu::SupportedKernels()) {
    if (Differences(Compute(graph, batch, kernels), expected).empty()) continue;
    const LabelledBatch other = RandomBatch(graph, images, 1);
    EXPECT_EQ(Differences(Compute(graph, other, kernels), Compute(graph, other, nullptr)), "")
        << kernels->lanes << " lanes on " << graph.network().DebugString();
  }
}

// Its layers take several blocks each, whether a thread has them to itself or all share them.
ImageGraph WideGraph() {
  return ImageGraphOf(R"(
    size: 22
    layers { name: "a" input: -1 channels: 20 kernel: 7 stride: 1 padding: 3 norm: "m" }
    layers { name: "b" input: 0 channels: 20 kernel: 3 stride: 1 padding: 1 shortcut: 0 }
    layers { name: "c" input: 1 channels: 270 kernel: 1 stride: 1 bias: true }
    layers { name: "d" input: 2 channels: 40 kernel: 3 stride: 1 padding: 1 norm: "n" }
    layers { name: "e" input: 3 channels: 9 kernel: 11 stride: 1 dense: true })");
}

const cpu::Kernels& Fastest() { return *cpu::SupportedKernels().front(); }

class CpuRunnerTest : public testing::Test {
 protected:
  CpuRunnerTest() { at::set_num_threads(1); }
};

TEST_F(CpuRunnerTest, AgreesWithAutogradOnRandomGraphs) {
  for (uint32_t seed = 0; seed < kGraphs; ++seed) {
    SCOPED_TRACE(seed);
    ExpectAgreement(RandomImageGraph(seed), seed % 4 == 0 ? 1 : 5 + (seed % 7));
  }
}

TEST_F(CpuRunnerTest, AgreesWithAutogradOverManyBlocks) { ExpectAgreement(WideGraph(), 5); }

TEST_F(CpuRunnerTest, GivesTheSameBitsOnAnyNumberOfThreads) {
  for (uint32_t seed = 0; seed < 5; ++seed) {
    const ImageGraph graph = seed == 0 ? WideGraph() : RandomImageGraph(seed);
    const LabelledBatch batch = RandomBatch(graph, seed == 0 ? 5 : 19);
    at::set_num_threads(1);
    const Values alone = Compute(graph, batch, &Fastest());
    at::set_num_threads(2 + (seed % 2));
    for (const auto& [name, values] : Compute(graph, batch, &Fastest())) {
      EXPECT_TRUE(values.equal(alone.at(name))) << name << " of graph " << seed;
    }
  }
}

TEST_F(CpuRunnerTest, GivesAnImageTheSameBitsInAnyBatch) {
  for (uint32_t seed = 0; seed < kGraphs; ++seed) {
    const ImageGraph graph = seed == 0 ? WideGraph() : RandomImageGraph(seed);
    const auto runner = MakeCpuRunner(graph, RandomWeights(graph), Fastest());
    const at::Tensor images = RandomBatch(graph, 11).images;
    // Nor does it catch its neighbours' NaN.
    images[8].fill_(kNan);
    images[10].fill_(kNan);
    EXPECT_TRUE(runner->Infer(images)[9].equal(runner->Infer(images.narrow(0, 9, 1))[0])) << seed;
  }
}

TEST_F(CpuRunnerTest, GivesTheSameBitsInParts) {
  for (uint32_t seed = 0; seed < kGraphs; ++seed) {
    const ImageGraph graph = RandomImageGraph(seed);
    const auto runner = MakeCpuRunner(graph, RandomWeights(graph), Fastest());
    const at::Tensor images = RandomBatch(graph, 3).images;
    const at::Tensor whole = runner->Infer(images);
    for (Midway batch = AtStart(images); batch.layer < graph.anatomy().blocks;) {
      batch = runner->Advance(batch, batch.layer + 1);
      EXPECT_TRUE(runner->Finish(batch, nullptr).equal(whole)) << seed << " at " << batch.layer;
    }
  }
}

TEST_F(CpuRunnerTest, LetsNanThroughReluAndPooling) {
  for (uint32_t seed = 0; seed < kGraphs; ++seed) {
    const ImageGraph graph = RandomImageGraph(seed);
    const std::vector<at::Tensor> weights = RandomWeights(graph);
    const at::Tensor images = RandomBatch(graph, 2).images;
    const auto runner = MakeCpuRunner(graph, weights, Fastest());
    ASSERT_TRUE(runner->Infer(images).isfinite().all().item<bool>());
    weights[graph.layers()[seed % 2].weight][1][0].fill_(kNan);
    runner->WeightsChanged();
    const at::Tensor expected = MakeTorchRunner(graph, weights)->Infer(images);
    EXPECT_TRUE(runner->Infer(images).isnan().equal(expected.isnan())) << seed;
  }
}

TEST_F(CpuRunnerTest, ShowsAnInfiniteWeightThatSeesOnlyPadding) {
  const ImageGraph graph = ImageGraphOf(R"(size: 1
    layers { name: "a" input: -1 channels: 2 kernel: 3 stride: 1 padding: 1 relu: true }
    layers { name: "b" input: 0 channels: 2 kernel: 1 stride: 1 dense: true })");
  const std::vector<at::Tensor> weights = RandomWeights(graph);
  weights.front().view(-1)[0].fill_(-std::numeric_limits<float>::infinity());
  const at::Tensor images = RandomBatch(graph, 1).images;
  EXPECT_TRUE(MakeCpuRunner(graph, weights, Fastest())->Infer(images).isnan().all().item<bool>());
}

TEST_F(CpuRunnerTest, TakesDenormalsForZeroOnlyInItsOwnWork) {
  const ImageGraph graph = WideGraph();
  const std::vector<at::Tensor> weights = RandomWeights(graph);
  weights.back().fill_(1e-39);
  const at::Tensor images = RandomBatch(graph, 1).images;
  EXPECT_FALSE(MakeCpuRunner(graph, weights, Fastest())->Infer(images).any().item<bool>());
  EXPECT_GT(weights.back().sum().item<float>(), 0);
}

}  // namespace
}  // namespace erode
