// What the store's files share. Only they include this, and with it libpqxx.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>
#include <absl/strings/str_cat.h>
#include <google/protobuf/util/time_util.h>
#include <pqxx/pqxx>

#include "erode/v1/task.pb.h"
#include "server/store/database.h"

namespace erode {

// A bytea parameter. It refers to `bytes`.
inline pqxx::bytes_view Bytea(const std::string& bytes) { return pqxx::binary_cast(bytes); }

inline std::string_view AsText(const pqxx::bytes& bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Merges a stored message into `message`.
inline absl::Status MergeStored(const pqxx::bytes& bytes, google::protobuf::Message& message) {
  if (message.MergeFromString(AsText(bytes))) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat("a stored ", message.GetTypeName(), " is corrupt"));
}

inline absl::Status NoSuch(std::string_view what, int64_t id) {
  return absl::NotFoundError(absl::StrCat("there is no ", what, " ", id));
}

// Of a time that the SQL function micros gave.
inline google::protobuf::Timestamp TimestampOf(int64_t micros) {
  return google::protobuf::util::TimeUtil::MicrosecondsToTimestamp(micros);
}

inline google::protobuf::Duration DurationOf(int64_t milliseconds) {
  return google::protobuf::util::TimeUtil::MillisecondsToDuration(milliseconds);
}

// Runs one statement by itself.
inline absl::Status Execute(Database& database, std::string_view sql,
                            const pqxx::params& parameters = {}) {
  return database.Transact([&](Transaction& transaction) {
    transaction.exec(sql, parameters);
    return absl::OkStatus();
  });
}

// True too of a sweep that does not exist.
inline bool HasEnded(Transaction& transaction, int64_t sweep_id) {
  return transaction.query_value<bool>(
      "SELECT NOT EXISTS (SELECT FROM sweep_states WHERE sweep_id = $1 AND ended_at IS NULL)",
      {sweep_id});
}

// The first column of each row.
template <typename T>
std::vector<T> QueryColumn(Transaction& transaction, std::string_view sql,
                           const pqxx::params& parameters) {
  std::vector<T> values;
  for (const auto& row : transaction.exec(sql, parameters)) values.push_back(row[0].as<T>());
  return values;
}

// As in tasks.kind. Empty for a kind that this build does not know.
inline std::string_view KindName(v1::TaskKind kind) {
  if (kind == v1::TASK_KIND_PLAN) return "plan";
  if (kind == v1::TASK_KIND_TRAIN) return "train";
  return kind == v1::TASK_KIND_RUN ? "run" : "";
}

}  // namespace erode
