#pragma once

#include <memory>
#include <string>

#include <absl/functional/function_ref.h>
#include <absl/log/log.h>
#include <absl/time/clock.h>

#include "common/rpc/channel.h"
#include "server/change_signal.h"
#include "server/metrics.h"
#include "server/store/blob_store.h"
#include "server/store/database.h"
#include "server/store/lease_queue.h"
#include "server/store/run_reader.h"
#include "server/store/sweep_store.h"

namespace erode {

// What the RPC handlers share. Losing it loses nothing: all state is in the database.
struct Coordinator {
  Coordinator(const std::string& database_address, const LeaseOptions& options)
      : database(database_address), queue(database, options) {}

  // Runs the body of an RPC and counts it.
  grpc::Status Serve(const std::string& method, absl::FunctionRef<absl::Status()> body) const {
    const absl::Time start = absl::Now();
    const absl::Status status = body();
    metrics->ObserveCall(method, status.code(), absl::ToDoubleSeconds(absl::Now() - start));
    LOG_IF(ERROR, absl::IsInternal(status)) << method << ": " << status;
    return ToRpc(status);
  }

  Database database;
  LeaseQueue queue;
  BlobStore blobs{database};
  SweepStore sweeps{database};
  RunReader runs{database};
  std::shared_ptr<ServerMetrics> metrics = std::make_shared<ServerMetrics>(queue);
  // A task may have become ready.
  ChangeSignal work;
  // A sweep may look different.
  ChangeSignal progress;
};

}  // namespace erode
