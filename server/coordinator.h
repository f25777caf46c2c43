#pragma once

#include <memory>
#include <string>

#include "server/change_signal.h"
#include "server/metrics.h"
#include "server/rate_limiter.h"
#include "server/store/accounts.h"
#include "server/store/blob_store.h"
#include "server/store/database.h"
#include "server/store/dispatcher.h"
#include "server/store/lease_queue.h"
#include "server/store/run_reader.h"
#include "server/store/schedule_store.h"
#include "server/store/sweep_store.h"

namespace erode {

// What the RPC handlers share. Losing it loses nothing: all state is in the database.
struct Coordinator {
  Coordinator(const std::string& database_address, const LeaseOptions& options,
              int requests_per_second)
      : database(database_address),
        express(database_address, 4),
        queue(express, options),
        limiter(requests_per_second) {}

  Database database;
  // For brief statements that must not queue behind the others: a late heartbeat loses a lease.
  Database express;
  LeaseQueue queue;
  Dispatcher dispatcher{database, queue.options()};
  Accounts accounts{express};
  BlobStore blobs{database};
  SweepStore sweeps{database};
  ScheduleStore schedules{database};
  RunReader runs{database};
  RateLimiter limiter;
  std::shared_ptr<ServerMetrics> metrics = std::make_shared<ServerMetrics>(database);
  // A task may have become ready. Upkeep also gives this for what other coordinators did.
  ChangeSignal work;
  // This coordinator changed a sweep.
  ChangeSignal progress;
};

}  // namespace erode
