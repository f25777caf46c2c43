// A fixture for tests that are written once, and run on each device and in each dtype.
#pragma once

#include <string>
#include <tuple>
#include <vector>

#include <absl/strings/str_split.h>
#include <gtest/gtest.h>

#include "tests/matchers.h"
#include "tests/worker/random_model.h"
#include "tests/worker/simulated_devices.h"
#include "worker/erosion/damage.h"
#include "worker/models/dtype.h"
#include "worker/pipelines/engine.h"

namespace erode {

struct NamedDevices {
  friend void PrintTo(const NamedDevices& devices, std::ostream* out) { *out << devices.list; }

  std::string name;
  std::string list;
};

inline std::vector<NamedDevices> DevicesHere() {
  std::vector<NamedDevices> all = {{"cpu", "cpu"}, {"simulated", std::string(kSimulatedDevices)}};
  if (CountGpus() > 0) all.push_back({"one_gpu", "cuda:0"});
  if (CountGpus() > 1) all.push_back({"all_gpus", "cuda"});
  return all;
}

class DeviceTest : public testing::TestWithParam<std::tuple<NamedDevices, v1::Dtype>> {
 public:
  static std::string NameOf(const testing::TestParamInfo<ParamType>& info) {
    const auto& [devices, dtype] = info.param;
    return absl::StrCat(devices.name, "_", TraitsOf(dtype).spec_name);
  }

 protected:
  DeviceTest() { EXPECT_THAT(SetUpEngine({simulated() ? "cpu" : devices()}, 0), IsOk()); }

  static const std::string& devices() { return std::get<0>(GetParam()).list; }
  static bool simulated() { return devices() == kSimulatedDevices; }
  static v1::Dtype dtype() { return std::get<1>(GetParam()); }
  static bool fp32() { return dtype() == v1::DTYPE_FP32; }
};

#define ERODE_TEST_ON_EACH_DEVICE(suite)                                                 \
  INSTANTIATE_TEST_SUITE_P(                                                              \
      EachDevice, suite,                                                                 \
      testing::Combine(testing::ValuesIn(DevicesHere()),                                 \
                       testing::Values(v1::DTYPE_FP32, v1::DTYPE_BF16, v1::DTYPE_FP16)), \
      DeviceTest::NameOf)

#define ERODE_TEST_ON_EACH_DEVICE_IN_FP32(suite)                                           \
  INSTANTIATE_TEST_SUITE_P(                                                                \
      EachDevice, suite,                                                                   \
      testing::Combine(testing::ValuesIn(DevicesHere()), testing::Values(v1::DTYPE_FP32)), \
      DeviceTest::NameOf)

// A point of the grid. `methods` is spelled as in a spec: "synapse_pruning+gaussian_noise".
inline v1::Damage PointOf(std::string_view methods, std::string_view layers, double sigma = 0.1) {
  v1::Damage point;
  for (const std::string_view name : absl::StrSplit(methods, '+')) {
    v1::Erosion::GetReflection()->MutableMessage(point.mutable_method()->add_erosions(),
                                                 v1::Erosion::descriptor()->FindFieldByName(name));
  }
  point.mutable_doses()->insert({{"fraction", 0.1}, {"sigma", sigma}});
  point.mutable_layers()->add_selectors(layers);
  return point;
}

}  // namespace erode
