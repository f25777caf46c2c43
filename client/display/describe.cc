#include "client/display/describe.h"

#include <vector>

#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <google/protobuf/json/json.h>

#include "common/spec/reflection.h"
#include "common/text.h"

namespace erode {
namespace {

template <typename Enum>
std::string NameOf(Enum number) {
  const auto* value = google::protobuf::GetEnumDescriptor<Enum>()->FindValueByNumber(number);
  return value != nullptr ? Spelling(*value) : "unknown";
}

template <typename TimestampOrDuration>
absl::Duration Length(const TimestampOrDuration& time) {
  return absl::Seconds(time.seconds()) + absl::Nanoseconds(time.nanos());
}

}  // namespace

std::string StateName(v1::Sweep::State state) { return NameOf(state); }

std::string StateName(v1::Run::State state) { return NameOf(state); }

std::string Headline(const v1::Sweep& sweep) {
  std::string text = absl::StrCat("Sweep ", sweep.id(), " (", Printable(sweep.name()), ") ",
                                  StateName(sweep.state()));
  if (sweep.has_end_time()) {
    absl::StrAppend(&text, " after ",
                    DescribeDuration(Length(sweep.end_time()) - Length(sweep.create_time())));
  }
  return absl::StrCat(text, ": ", DescribeWork(sweep));
}

std::string DescribeOwner(const std::string& owner) { return owner == "local" ? "" : owner; }

std::string DescribeDetails(const v1::Sweep& sweep) {
  const v1::SweepOptions& options = sweep.options();
  std::vector<std::string> facts;
  const auto note = [&](bool holds, const auto&... words) {
    if (holds) facts.push_back(absl::StrCat(words...));
  };
  note(!DescribeOwner(sweep.owner()).empty(), "owner ", sweep.owner());
  note(!sweep.schedule().empty(), "schedule ", sweep.schedule());
  note(options.priority() != 0, "priority ", options.priority());
  note(options.max_workers() != 0, "at most ", Count(options.max_workers(), "worker"));
  note(Length(options.run_time_limit()) > absl::ZeroDuration(), "time limit ",
       absl::FormatDuration(Length(options.run_time_limit())));
  note(!options.device_kind().empty(), "on ", options.device_kind());
  std::string text = facts.empty() ? "" : Printable(absl::StrJoin(facts, ", ")) + "\n";
  if (!sweep.obstacle().empty())
    absl::StrAppend(&text, "Held up: ", Printable(sweep.obstacle()), "\n");
  if (sweep.restricted()) {
    absl::StrAppend(&text, "You get its metrics alone; the rest is for its owner and admins.\n");
  }
  return text;
}

std::string DescribeCounts(const v1::Sweep::Counts& counts, std::string_view noun) {
  std::vector<std::string> notes;
  if (counts.reused() > 0) notes.push_back(absl::StrCat(counts.reused(), " reused"));
  if (counts.failed() > 0) notes.push_back(absl::StrCat(counts.failed(), " failed"));
  if (counts.cancelled() > 0) notes.push_back(absl::StrCat(counts.cancelled(), " cancelled"));
  const std::string share = absl::StrCat(counts.done(), "/", counts.total(), " ", noun);
  return notes.empty() ? share : absl::StrCat(share, " (", absl::StrJoin(notes, ", "), ")");
}

std::string DescribeWork(const v1::Sweep& sweep) {
  if (sweep.trainings().total() == 0) return DescribeCounts(sweep.runs());
  const std::string trainings = DescribeCounts(sweep.trainings(), "models trained");
  return sweep.runs().total() == 0 ? trainings : trainings + ", " + DescribeCounts(sweep.runs());
}

std::string DescribeDuration(absl::Duration duration) {
  const int64_t seconds = absl::ToInt64Seconds(duration + absl::Milliseconds(500));
  if (seconds < 60) return absl::StrCat(seconds, "s");
  if (seconds < 3600) return absl::StrFormat("%dm %02ds", seconds / 60, seconds % 60);
  return absl::StrFormat("%dh %02dm", seconds / 3600, seconds / 60 % 60);
}

std::string DescribeBytes(int64_t bytes) {
  auto size = static_cast<double>(bytes);
  for (const char* unit : {" B", " KiB", " MiB", " GiB"}) {
    if (size < 1000) return Rounded(size, 3) + unit;
    size /= 1024;
  }
  return Rounded(size, 3) + " TiB";
}

std::string DescribeTime(const google::protobuf::Timestamp& time, absl::TimeZone zone) {
  return absl::FormatTime("%Y-%m-%d %H:%M", absl::FromUnixSeconds(time.seconds()), zone);
}

std::string DescribeModels(const v1::PlanReport& plan) {
  std::string text;
  for (const v1::PlanReport::Model& model : plan.models()) {
    absl::StrAppend(&text, Printable(model.label()), ": ", model.dtype(), " on ",
                    model.device_kind(), model.revision().empty() ? "" : ", revision ",
                    model.revision().substr(0, 12),
                    model.fingerprint().empty() ? "" : ", fingerprint ",
                    model.fingerprint().substr(0, 12), "\n");
  }
  return text;
}

std::string DescribeLayers(const v1::PlanReport& plan) {
  std::string text;
  for (const v1::PlanReport::Model& model : plan.models()) {
    for (const v1::PlanReport::Layers& layers : model.layers()) {
      absl::StrAppend(&text, "\nLayers ", Printable(layers.label()), " of ",
                      Printable(model.label()), ": ", Count(layers.tensors_size(), "tensor"), "\n");
      for (const std::string& tensor : layers.tensors())
        absl::StrAppend(&text, "  ", Printable(tensor), "\n");
    }
  }
  return text;
}

std::string ToJson(const google::protobuf::Message& message, bool indent) {
  google::protobuf::json::PrintOptions options;
  options.add_whitespace = indent;
  options.preserve_proto_field_names = true;
  options.always_print_fields_with_no_presence = true;
  options.unquote_int64_if_possible = true;
  std::string json;
  // It fails only on Any fields and impossible times, and erode's messages have neither.
  google::protobuf::json::MessageToJsonString(message, &json, options).IgnoreError();
  return json.ends_with('\n') ? json : json + "\n";
}

}  // namespace erode
