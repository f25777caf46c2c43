// Sweeps and plans in words, and in JSON.
#pragma once

#include <string>

#include <absl/time/time.h>

#include "erode/v1/sweep_service.pb.h"

namespace erode {

// "running", "succeeded".
std::string StateName(v1::Sweep::State state);
std::string StateName(v1::Run::State state);

// "Sweep 3 (quickstart) succeeded after 12s: 19/19 runs".
std::string Headline(const v1::Sweep& sweep);

// The owner's name, or nothing in local mode, where there is only one.
std::string DescribeOwner(const std::string& owner);

// Lines for what else is of note: its owner, schedule and options, its obstacle, and whether
// anything is withheld.
std::string DescribeDetails(const v1::Sweep& sweep);

// "12/40 runs (3 reused, 1 failed)".
std::string DescribeCounts(const v1::Sweep::Counts& counts, std::string_view noun = "runs");

// The counts of its trainings, if it has any, and of its runs once they are listed.
std::string DescribeWork(const v1::Sweep& sweep);

// "7s", "3m 05s", "2h 10m".
std::string DescribeDuration(absl::Duration duration);

// "512 B", "1.5 GiB".
std::string DescribeBytes(int64_t bytes);

// To the minute.
std::string DescribeTime(const google::protobuf::Timestamp& time,
                         absl::TimeZone zone = absl::LocalTimeZone());

// A line for each model: what was pinned.
std::string DescribeModels(const v1::PlanReport& plan);

// The tensors of each layer subset.
std::string DescribeLayers(const v1::PlanReport& plan);

// With the field names of the .proto files. It ends in a newline.
std::string ToJson(const google::protobuf::Message& message, bool indent);

}  // namespace erode
