find_package(PostgreSQL REQUIRED)

erode_library(store
  SOURCES cron.cc fair_share.cc store/accounts.cc store/axes.cc store/blob_store.cc
          store/database.cc store/dispatcher.cc store/drift.cc store/gauges.cc store/lease_queue.cc
          store/migrations.cc store/outcome_recorder.cc store/ownership.cc store/plan_recorder.cc
          store/run_reader.cc store/saved_states.cc store/schedule_store.cc store/sweep_controls.cc
          store/sweep_deletion.cc store/sweep_store.cc store/sweep_summary.cc
          store/worker_registry.cc
  USES erode_rpc erode_spec libpqxx::pqxx nlohmann_json::nlohmann_json PostgreSQL::PostgreSQL)
erode_embed(erode_store ${PROJECT_SOURCE_DIR}/migrations/001_sweeps.sql
                        ${PROJECT_SOURCE_DIR}/migrations/002_cluster.sql
                        ${PROJECT_SOURCE_DIR}/migrations/003_views.sql
                        ${PROJECT_SOURCE_DIR}/migrations/004_geometry.sql)

erode_library(server
  SOURCES credentials.cc metrics.cc rpc/admin_service.cc rpc/blob_service.cc rpc/gate.cc
          rpc/schedule_service.cc rpc/submission.cc rpc/sweep_service.cc rpc/worker_service.cc
          server.cc upkeep.cc
  USES erode_health erode_metrics_endpoint erode_store gRPC::grpc++_reflection)

erode_program(erode-server SOURCES main.cc USES erode_server CLI11::CLI11)
