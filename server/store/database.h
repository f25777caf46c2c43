#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include <absl/base/thread_annotations.h>
#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>
#include <absl/synchronization/mutex.h>

namespace pqxx {
class connection;        // NOLINT(readability-identifier-naming): libpqxx's name.
class transaction_base;  // NOLINT(readability-identifier-naming)
}  // namespace pqxx

namespace erode {

using Transaction = pqxx::transaction_base;

// Adds the settings that a coordinator needs to a libpq connection string that lacks them. Refuses
// one that holds a password, since other users can read a command line.
absl::StatusOr<std::string> CompleteAddress(const std::string& address);

// A pool of PostgreSQL connections that carry no session state. Thread-safe.
class Database {
 public:
  // `address` is a libpq connection string. Connections are opened when they are first needed.
  explicit Database(std::string address, int max_connections = 8);
  ~Database();

  // Runs `body`, which returns a Status or a StatusOr, in a transaction that commits if it is OK.
  // After a deadlock or a lost connection `body` is run again, so it must change nothing outside
  // the transaction. On kUnavailable it is not known whether the transaction committed.
  template <typename Body>
  std::invoke_result_t<Body, Transaction&> Transact(Body body) {
    return Call(/*atomic=*/true, body);
  }

  // The same with no transaction around it, for a `body` that reads, or writes in one statement.
  template <typename Body>
  std::invoke_result_t<Body, Transaction&> Read(Body body) {
    return Call(/*atomic=*/false, body);
  }

 private:
  template <typename Body>
  std::invoke_result_t<Body, Transaction&> Call(bool atomic, Body& body) {
    std::optional<std::invoke_result_t<Body, Transaction&>> result;
    absl::Status status = Run(
        atomic, [&](Transaction& transaction) { return result.emplace(body(transaction)).ok(); });
    if (!status.ok() || !result.has_value()) return status;
    return *std::move(result);
  }

  // Commits if `body` returns true.
  absl::Status Run(bool atomic, absl::FunctionRef<bool(Transaction&)> body);
  absl::Status RunOn(std::unique_ptr<pqxx::connection>& connection, bool atomic,
                     absl::FunctionRef<bool(Transaction&)> body) const;

  const std::string address_;
  absl::Mutex mutex_;
  // A null entry is the right to open a connection.
  std::vector<std::unique_ptr<pqxx::connection>> idle_ ABSL_GUARDED_BY(mutex_);
  // Connections are handed out in the order in which they were asked for.
  int64_t tickets_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t served_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace erode
