#include "server/store/migrations.h"

#include <array>

#include "server/store/sql.h"

namespace erode {

absl::Span<const std::string_view> Migrations() {
  static constexpr auto kScripts = std::to_array<std::string_view>({
#include "embedded/001_sweeps.sql.inc"
      ,
#include "embedded/002_cluster.sql.inc"
      ,
#include "embedded/003_views.sql.inc"
      ,
#include "embedded/004_geometry.sql.inc"
  });
  return kScripts;
}

absl::Status Migrate(Database& database, absl::Span<const std::string_view> scripts) {
  return database.Transact([&](Transaction& transaction) {
    transaction.exec(R"(
      SELECT pg_advisory_xact_lock(hashtext('erode migrations'));
      SET LOCAL enable_seqscan = on;
      SET LOCAL client_min_messages = warning;
      CREATE TABLE IF NOT EXISTS migrations (
        version integer PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now()))");
    auto version = transaction.query_value<size_t>("SELECT count(*) FROM migrations");
    if (version > scripts.size()) {
      return absl::FailedPreconditionError(absl::StrCat("the database has schema version ", version,
                                                        " and this erode knows only ",
                                                        scripts.size(), "; upgrade erode"));
    }
    for (; version < scripts.size(); ++version) {
      transaction.exec(scripts[version]);
      transaction.exec("INSERT INTO migrations (version) VALUES ($1)", pqxx::params{version + 1});
    }
    return absl::OkStatus();
  });
}

}  // namespace erode
