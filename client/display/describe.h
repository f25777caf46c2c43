// Sweeps and plans in words, and in JSON.
#pragma once

#include <string>

#include <absl/time/time.h>

#include "erode/v1/sweep_service.pb.h"

namespace erode {

// "running", "succeeded".
std::string StateName(v1::Sweep::State state);
std::string StateName(v1::Run::State state);

// "12/40 runs (3 reused, 1 failed)".
std::string DescribeCounts(const v1::Sweep::Counts& counts, std::string_view noun = "runs");

// The counts of its trainings, if it has any, and of its runs once they are listed.
std::string DescribeWork(const v1::Sweep& sweep);

// "7s", "3m 05s", "2h 10m".
std::string DescribeDuration(absl::Duration duration);

// In the local time zone, to the minute.
std::string DescribeTime(const google::protobuf::Timestamp& time);

// A line for each model: what was pinned.
std::string DescribeModels(const v1::PlanReport& plan);

// The tensors of each layer subset.
std::string DescribeLayers(const v1::PlanReport& plan);

// With the field names of the .proto files. It ends in a newline.
std::string ToJson(const google::protobuf::Message& message, bool indent);

}  // namespace erode
