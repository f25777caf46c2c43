// What devices can hold, and how a model is spread over them.
#include "worker/models/devices.h"

#include <algorithm>
#include <fstream>
#include <map>
#include <numeric>

#include <rapidcheck.h>

#include "tests/worker/each_device.h"
#include "worker/models/footprint.h"
#include "worker/models/placement.h"

namespace erode {
namespace {

constexpr int64_t kGiB = int64_t{1} << 30;

DecoderConfig Llama70B() {
  return ReadDecoderConfig(R"({"model_type": "llama", "vocab_size": 32000, "hidden_size": 8192,
      "intermediate_size": 28672, "num_hidden_layers": 80, "num_attention_heads": 64,
      "num_key_value_heads": 8, "max_position_embeddings": 4096})")
      .value();
}

// The weights on each device.
std::vector<int64_t> Loads(const Anatomy& anatomy, const std::vector<int64_t>& capacities) {
  std::vector<int64_t> loads(capacities.size());
  for (size_t i = 0; const int device : PlaceTensors(anatomy, capacities)) {
    loads.at(device) += anatomy.tensors[i++].size();
  }
  return loads;
}

TEST(PlacementTest, Llama70BFitsInHalfPrecisionWithRoomToGenerate) {
  const DecoderConfig config = Llama70B();
  const Anatomy anatomy = ExpectedLayout(config).anatomy;
  ASSERT_EQ(anatomy.CountWeights(), 68'976'648'192);  // As published.

  std::vector<v1::TokenSequence> prompts(100);
  std::vector<const v1::TokenSequence*> pointers;
  for (v1::TokenSequence& prompt : prompts) {
    prompt.mutable_tokens()->Resize(500, static_cast<int32_t>(pointers.size()));
    prompt.set_scored_from(500);
    pointers.push_back(&prompt);
  }
  const TokenTree tree = BuildTokenTree(pointers, {});
  const Footprint footprint(config, anatomy, 2, /*on_cpu=*/false);
  // Keys and values are spread as the blocks are. The rest may all be on any one device.
  const int64_t pool = int64_t{footprint.PoolSlots(tree, 256)} * 80 * 2 * 8 * 128 * 2;
  const int64_t rest = footprint.WorkingBytes(tree, 256) - pool;

  using Capacities = std::vector<int64_t>;
  for (const Capacities& capacities : {Capacities(2, 78 * kGiB), Capacities(4, 43 * kGiB),
                                       Capacities{78 * kGiB, 43 * kGiB, 43 * kGiB}}) {
    for (size_t device = 0; const int64_t load : Loads(anatomy, capacities)) {
      const double share = static_cast<double>(load) / static_cast<double>(anatomy.CountWeights());
      EXPECT_LT((2 * load) + (share * pool) + rest, capacities[device++]);
    }
  }
}

TEST(PlacementTest, DevicesTakeRunsOfWholeBlocksInProportionToTheirSize) {
  const Anatomy anatomy = ExpectedLayout(Llama70B()).anatomy;
  const auto weights = static_cast<double>(anatomy.CountWeights());
  EXPECT_TRUE(rc::check([&] {
    const auto capacities = *rc::gen::nonEmpty(
        rc::gen::container<std::vector<int64_t>>(rc::gen::inRange(kGiB, 200 * kGiB)));
    const std::vector<int> devices = PlaceTensors(anatomy, capacities);
    RC_ASSERT(std::ranges::is_sorted(devices));
    for (size_t i = 1; i < devices.size(); ++i) {
      RC_ASSERT(devices[i] == devices[i - 1] ||
                anatomy.tensors[i].block != anatomy.tensors[i - 1].block);
    }
    const double total = std::reduce(capacities.begin(), capacities.end(), 0.0);
    for (size_t device = 0; const int64_t load : Loads(anatomy, capacities)) {
      RC_ASSERT(std::abs(load - (weights * capacities[device++] / total)) <= weights / 80);
    }
  }));
}

int64_t MemoryWith(const std::map<std::string, std::string>& files) {
  const std::filesystem::path root = testing::TempDir() + "erode-root-" + std::to_string(getpid());
  for (const auto& [name, content] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << content << '\n';
  }
  const int64_t bytes = HostMemoryBytes(root);
  std::filesystem::remove_all(root);
  return bytes;
}

TEST(HostMemoryTest, IsTheMachinesUnlessAControlGroupAllowsLess) {
  std::string label;
  int64_t kibibytes = 0;
  std::ifstream("/proc/meminfo") >> label >> kibibytes;
  EXPECT_EQ(MemoryWith({}), kibibytes * 1024);
  EXPECT_EQ(MemoryWith({{"proc/self/cgroup", "0::/"}, {"sys/fs/cgroup/memory.max", "max"}}),
            kibibytes * 1024);
  // Slurm limits the job, and not the task within it.
  EXPECT_EQ(MemoryWith({{"proc/self/cgroup", "0::/slurm/job_7/task_0"},
                        {"sys/fs/cgroup/slurm/job_7/task_0/memory.max", "max"},
                        {"sys/fs/cgroup/slurm/job_7/memory.max", "4096"},
                        {"sys/fs/cgroup/slurm/job_8/memory.max", "1024"},
                        {"sys/fs/cgroup/slurm/memory.max", "8192"}}),
            4096);
  // Version 1, in a container whose own group is mounted as the top.
  EXPECT_EQ(MemoryWith({{"proc/self/cgroup", "5:cpu,cpuacct:/pods/a\n4:memory:/pods/a:b\n0::/"},
                        {"sys/fs/cgroup/memory/memory.limit_in_bytes", "2048"}}),
            2048);
}

TEST(DeviceListTest, RefusesWhatIsMisspelledRepeatedOrAbsent) {
  for (const char* list : {"", "gpu", "0", "cuda:", "cuda:-1", "cuda:00", "cuda:0,", "cuda:0,1",
                           "cpu,cuda:0", "cuda,cuda", "cuda:0, cuda:1"}) {
    EXPECT_THAT(SetUpEngine({list}, 0), IsRefused("is neither cpu nor cuda:N")) << list;
  }
  EXPECT_THAT(SetUpEngine({"cuda:0,cuda:0"}, 0), IsRefused("cuda:0 is listed twice"));
  EXPECT_THAT(SetUpEngine({"cuda:300,cuda:0"}, 0), IsRefused("there is no cuda:300"));
  EXPECT_EQ(SetUpEngine({"cuda"}, 0).ok(), CountGpus() > 0);
}

}  // namespace
}  // namespace erode
