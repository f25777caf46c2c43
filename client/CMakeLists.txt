erode_library(local
  SOURCES local/home.cc local/postgres.cc local/process.cc local/stack.cc local/supervisor.cc
          local/worker_pool.cc
  USES erode_base)
cmake_path(GET POSTGRES_PROGRAM PARENT_PATH postgres_folder)
target_compile_definitions(erode_local PRIVATE ERODE_POSTGRES_FOLDER="${postgres_folder}")

erode_library(client
  SOURCES admin/certificates.cc admin/cluster_files.cc admin/new_file.cc attend.cc
          display/cost_estimate.cc display/describe.cc display/dose_summary.cc
          display/largest_drifts.cc display/plot.cc display/progress.cc display/transcript_views.cc
          export.cc follow.cc session.cc slurm.cc spec_loader.cc spec_writer.cc
          transcript_filter.cc transcripts.cc
  USES erode_local erode_rpc erode_spec_reader nlohmann_json::nlohmann_json)
set_source_files_properties(slurm.cc PROPERTIES
  COMPILE_DEFINITIONS ERODE_HAS_CUDA=$<IF:$<BOOL:${ERODE_CUDA}>,true,false>)

erode_library(commands
  SOURCES commands/accounts.cc commands/cli11.cc commands/command_line.cc commands/control.cc
          commands/credentials.cc commands/inspect.cc commands/launch.cc commands/local.cc
          commands/nodes.cc commands/options.cc commands/printing.cc commands/results.cc
          commands/geometry.cc commands/schedules.cc commands/transcripts.cc
  USES erode_client CLI11::CLI11)
target_compile_definitions(erode_commands PUBLIC CLI11_COMPILE)

erode_program(erode SOURCES main.cc USES erode_commands)
