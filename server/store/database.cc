#include "server/store/database.h"

#include <libpq-fe.h>

#include <map>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/time/clock.h>
#include <pqxx/pqxx>

#include "common/files.h"
#include "common/status.h"

namespace erode {
namespace {

constexpr int kAttempts = 4;
// Less than a worker waits for an answer. Doing what a caller has given up on and sent again would
// only lengthen the queue.
constexpr absl::Duration kLongestWait = absl::Seconds(4);

// SQLSTATE classes 08 and 57: the connection failed, or the server is going down or coming up.
bool MeansOutage(const pqxx::sql_error& error) {
  const std::string_view state = error.sqlstate();
  return state.empty() || state.starts_with("08") || state.starts_with("57");
}

}  // namespace

absl::StatusOr<std::string> CompleteAddress(const std::string& address) {
  // A host that vanishes or freezes must soon be noticed by the other side, or its locks would
  // stay. The tables change too fast for their statistics, and every query here is meant for an
  // index.
  std::map<std::string, std::string> settings = {
      {"application_name", "erode"},
      {"connect_timeout", "5"},
      {"keepalives_idle", "5"},
      {"keepalives_interval", "2"},
      {"tcp_user_timeout", "15000"},
      {"options", absl::StrCat("-c idle_in_transaction_session_timeout=5s -c jit=off"
                               " -c enable_seqscan=off -c enable_bitmapscan=off ",
                               Environment("PGOPTIONS").value_or(""))}};
  const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> given(
      PQconninfoParse(address.c_str(), nullptr), PQconninfoFree);
  if (given == nullptr) return BadInput("is not a libpq connection string");
  for (const PQconninfoOption* option = given.get(); option->keyword != nullptr; ++option) {
    if (option->val != nullptr) settings[option->keyword] = option->val;
  }
  if (settings.contains("password")) {
    return BadInput("holds a password, which other users could see; use PGPASSFILE or PGPASSWORD");
  }
  std::string whole;
  for (const auto& [name, value] : settings) {
    absl::StrAppend(&whole, name, "='", absl::StrReplaceAll(value, {{"\\", "\\\\"}, {"'", "\\'"}}),
                    "' ");
  }
  return whole;
}

Database::Database(std::string address, int max_connections)
    : address_(std::move(address)), idle_(max_connections) {}

Database::~Database() = default;

absl::Status Database::Run(bool atomic, absl::FunctionRef<bool(Transaction&)> body) {
  std::unique_ptr<pqxx::connection> connection;
  const absl::Time start = absl::Now();
  {
    const absl::MutexLock lock(mutex_);
    const int64_t ticket = tickets_++;
    const auto available = [&] { return ticket == served_ && !idle_.empty(); };
    mutex_.Await(absl::Condition(&available));
    ++served_;
    if (absl::Now() - start > kLongestWait) return absl::UnavailableError("the database is busy");
    connection = std::move(idle_.back());
    idle_.pop_back();
  }
  absl::Status status = RunOn(connection, atomic, body);
  const absl::MutexLock lock(mutex_);
  idle_.push_back(std::move(connection));
  return status;
}

absl::Status Database::RunOn(std::unique_ptr<pqxx::connection>& connection, bool atomic,
                             absl::FunctionRef<bool(Transaction&)> body) const {
  std::string trouble;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    try {
      if (connection == nullptr) {
        connection = std::make_unique<pqxx::connection>(address_);
        connection->set_client_encoding("UTF8");
      }
      if (atomic) {
        pqxx::work transaction(*connection);
        if (body(transaction)) transaction.commit();
      } else {
        pqxx::nontransaction statements(*connection);
        body(statements);
      }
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
