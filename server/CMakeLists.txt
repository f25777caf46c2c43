erode_library(store
  SOURCES store/blob_store.cc store/database.cc store/lease_queue.cc store/migrations.cc
          store/outcome_recorder.cc store/plan_recorder.cc store/run_reader.cc
          store/saved_states.cc store/sweep_store.cc
  USES erode_rpc erode_spec libpqxx::pqxx nlohmann_json::nlohmann_json)
erode_embed(erode_store ${PROJECT_SOURCE_DIR}/migrations/001_sweeps.sql)

erode_library(server
  SOURCES metrics.cc rpc/blob_service.cc rpc/sweep_service.cc rpc/worker_service.cc server.cc
  USES erode_health erode_metrics_endpoint erode_store gRPC::grpc++_reflection)

erode_program(erode-server SOURCES main.cc USES erode_server CLI11::CLI11)
