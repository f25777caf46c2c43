#include "server/store/database.h"

#include <absl/strings/str_cat.h>
#include <pqxx/pqxx>

namespace erode {
namespace {

constexpr int kAttempts = 4;

// SQLSTATE classes 08 and 57: the connection failed, or the server is going down or coming up.
bool MeansOutage(const pqxx::sql_error& error) {
  const std::string_view state = error.sqlstate();
  return state.empty() || state.starts_with("08") || state.starts_with("57");
}

}  // namespace

Database::Database(std::string address, int max_connections)
    : address_(std::move(address)), idle_(max_connections) {}

Database::~Database() = default;

absl::Status Database::Run(absl::FunctionRef<bool(Transaction&)> body) {
  std::unique_ptr<pqxx::connection> connection;
  {
    const auto available = [this] { return !idle_.empty(); };
    const absl::MutexLock lock(mutex_, absl::Condition(&available));
    connection = std::move(idle_.back());
    idle_.pop_back();
  }
  absl::Status status = RunOn(connection, body);
  const absl::MutexLock lock(mutex_);
  idle_.push_back(std::move(connection));
  return status;
}

absl::Status Database::RunOn(std::unique_ptr<pqxx::connection>& connection,
                             absl::FunctionRef<bool(Transaction&)> body) const {
  std::string trouble;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    try {
      if (connection == nullptr) {
        connection = std::make_unique<pqxx::connection>(address_);
        connection->set_client_encoding("UTF8");
      }
      pqxx::work transaction(*connection);
      if (body(transaction)) transaction.commit();
      return absl::OkStatus();
    } catch (const pqxx::in_doubt_error& error) {
      connection.reset();
      trouble = error.what();
      break;
    } catch (const pqxx::transaction_rollback& error) {
      trouble = error.what();
    } catch (const std::exception& error) {
      trouble = error.what();
      const auto* sql_error = dynamic_cast<const pqxx::sql_error*>(&error);
      if (connection != nullptr && connection->is_open() &&
          !(sql_error && MeansOutage(*sql_error))) {
        return absl::InternalError(absl::StrCat("database: ", trouble));
      }
      connection.reset();
    }
  }
  return absl::UnavailableError(absl::StrCat("database: ", trouble));
}

}  // namespace erode
