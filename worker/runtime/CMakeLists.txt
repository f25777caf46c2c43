erode_library(runtime
  SOURCES checkpoint_command.cc coordinator_link.cc dialer.cc fetch_command.cc laboratory.cc
          lease_keeper.cc metrics.cc model_source.cc outbox.cc plan_task.cc restarter.cc
          run_timer.cc clinic.cc train_task.cc worker.cc
  USES erode_data erode_metrics_endpoint erode_planning erode_retraining erode_rpc)

erode_program(erode-worker SOURCES main.cc USES erode_runtime CLI11::CLI11)
