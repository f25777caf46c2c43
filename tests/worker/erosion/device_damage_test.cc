// Damage that a device generates is that of the CPU, bit for bit.
#include <ATen/ops/empty.h>

#include "common/sha256.h"
#include "tests/worker/each_device.h"
#include "worker/models/devices.h"
#include "worker/models/tensors.h"

namespace erode {
namespace {

// Each method, alone and in combinations, with the options that take other paths.
std::vector<v1::Damage> Points() {
  std::vector<v1::Damage> points;
  for (const char* methods :
       {"gaussian_noise", "uniform_noise", "triangular_noise", "synapse_pruning",
        "neuron_deactivation", "focal_noise", "synapse_pruning+gaussian_noise",
        "uniform_noise+focal_noise+neuron_deactivation+triangular_noise"}) {
    points.push_back(PointOf(methods, "all"));
    points.back().set_seed(points.size());
  }
  points.push_back(PointOf("synapse_pruning+uniform_noise", "1-2/head:1"));
  points.push_back(PointOf("gaussian_noise", "all/embedding", 1e-5));
  points.push_back(PointOf("gaussian_noise", "0", 1e5));

  v1::Damage& stepped = points.emplace_back(PointOf("gaussian_noise+focal_noise", "even"));
  stepped.set_step(3);
  stepped.mutable_method()->set_steps(4);
  stepped.mutable_method()->mutable_erosions(0)->mutable_gaussian_noise()->set_relative(true);
  stepped.mutable_method()->mutable_erosions(0)->mutable_gaussian_noise()->set_mean(0.01);
  stepped.mutable_method()->mutable_erosions(1)->mutable_focal_noise()->set_mean(-0.03);
  return points;
}

// Courses whose stages spread over the blocks, from their start and from a step on the way.
std::vector<v1::Damage> Courses() {
  std::vector<v1::Damage> points;
  for (const char* methods : {"synaptic_decay", "gaussian_noise+synaptic_decay+focal_noise",
                              "synaptic_decay+synapse_pruning+uniform_noise"}) {
    v1::Damage point = PointOf(methods, "all");
    point.mutable_method()->set_steps(3);
    for (const char* layers : {"0", "0-1", "1-2"}) {
      v1::Stage& stage = *point.add_course();
      stage.mutable_layers()->add_selectors(layers);
      stage.set_sigma(0.1);
      stage.set_fraction(0.2 * point.course_size());
    }
    points.push_back(point);
    points.emplace_back(point).set_steps_landed(2);
  }
  return points;
}

std::string BytesOnCpu(const Damage& damage, const Model& model, int tensor, v1::Dtype dtype,
                       DamageTally& tally) {
  std::string bytes(model.anatomy().tensors[tensor].size() * TraitsOf(dtype).bytes, '\0');
  tally += damage.Write(tensor, dtype, reinterpret_cast<std::byte*>(bytes.data()));
  return bytes;
}

// If this has to change, so does kResultsVersion.
TEST(CpuDamageTest, KeepsEveryBitOfItsWeightsAndTallies) {
  Sha256 hash;
  for (const std::string_view config : {kTinyLlama, kTinyGpt2}) {
    const ModelFolder model = RandomModel(config);
    for (const v1::Dtype dtype : {v1::DTYPE_FP32, v1::DTYPE_BF16, v1::DTYPE_FP16}) {
      for (const v1::Damage& point : Points()) {
        const Damage damage = Damage::Resolve(point, model, "model").value();
        DamageTally tally;
        for (int tensor = 0; tensor < std::ssize(model.anatomy().tensors); ++tensor) {
          hash.Update(BytesOnCpu(damage, model, tensor, dtype, tally));
        }
        hash.Update({reinterpret_cast<const char*>(&tally), sizeof tally});
      }
    }
  }
  EXPECT_EQ(hash.Finish(), "8e10dcd9eb35f9d5eeca84050dab1a8875e7f958087cabb539ee4babffd80389");
}

class DeviceDamageTest : public DeviceTest {
 protected:
  static void ExpectSameAsOnCpu(const Model& model, const v1::Damage& point) {
    SCOPED_TRACE(point.ShortDebugString());
    const Damage damage = Damage::Resolve(point, model, "model").value();
    const std::vector<c10::Device> all = DevicesOf(devices());
    DamageTally expected;
    DamageTally tally;
    for (int index = 0; const TensorInfo& tensor : model.anatomy().tensors) {
      const at::Tensor output =
          at::empty(tensor.shape, at::device(all[index % all.size()]).dtype(ScalarTypeOf(dtype())));
      tally += damage.Write(index, dtype(), output);
      const at::Tensor copy = output.cpu();
      const std::string_view bytes(static_cast<const char*>(copy.const_data_ptr()), copy.nbytes());
      ASSERT_TRUE(bytes == BytesOnCpu(damage, model, index++, dtype(), expected)) << tensor.name;
    }
    const auto counts = [](const DamageTally& each) {
      return std::tuple(each.targeted, each.changed, each.pickable, each.picked, each.noised);
    };
    EXPECT_EQ(counts(tally), counts(expected));
    EXPECT_GT(tally.targeted, 0);
    // Only the order of addition differs. The sums are infinite where fp16 overflows.
    for (const auto sum : {&DamageTally::noise_squares, &DamageTally::error_squares}) {
      if (tally.*sum != expected.*sum) EXPECT_NEAR(tally.*sum / expected.*sum, 1, 1e-12);
    }
  }
};

TEST_P(DeviceDamageTest, EveryMethodGivesTheBitsAndTalliesOfTheCpu) {
  for (const ModelFolder& model : {RandomModel(kTinyGpt2), RandomModel(kTinyLlama, v1::DTYPE_BF16),
                                   RandomModel(kTinyGpt2, v1::DTYPE_FP16)}) {
    for (const v1::Damage& point : Points()) ExpectSameAsOnCpu(model, point);
  }
}

TEST_P(DeviceDamageTest, CoursesGiveThemToo) {
  const ModelFolder model = RandomModel(kTinyGpt2);
  for (const v1::Damage& point : Courses()) ExpectSameAsOnCpu(model, point);
}

TEST_P(DeviceDamageTest, ATensorThatCrossesInPiecesGivesThemToo) {
  const ModelFolder model = RandomModel(R"({"model_type": "gpt2", "vocab_size": 1400001,
      "n_embd": 3, "n_layer": 1, "n_head": 1, "n_positions": 1})",
                                        v1::DTYPE_BF16);
  ExpectSameAsOnCpu(model, PointOf("synapse_pruning+gaussian_noise", "all/embedding"));
  ExpectSameAsOnCpu(model, PointOf("gaussian_noise", "0"));
}

ERODE_TEST_ON_EACH_DEVICE(DeviceDamageTest);

}  // namespace
}  // namespace erode
