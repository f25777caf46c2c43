erode_library(local
  SOURCES local/home.cc local/postgres.cc local/process.cc local/stack.cc local/supervisor.cc
          local/worker_pool.cc
  USES erode_base)
cmake_path(GET POSTGRES_PROGRAM PARENT_PATH postgres_folder)
target_compile_definitions(erode_local PRIVATE ERODE_POSTGRES_FOLDER="${postgres_folder}")

erode_library(client
  SOURCES commands/launch.cc commands/local.cc commands/printing.cc commands/sweeps.cc
          display/describe.cc display/dose_summary.cc display/plot.cc display/progress.cc export.cc
          follow.cc session.cc spec_loader.cc
          commands/transcripts.cc display/transcript_views.cc transcript_filter.cc transcripts.cc
  USES erode_local erode_rpc erode_spec_reader nlohmann_json::nlohmann_json)

erode_library(commands
  SOURCES commands/cli11.cc commands/command_line.cc commands/credentials.cc
          admin/certificates.cc admin/cluster_files.cc admin/new_file.cc
  USES erode_client CLI11::CLI11)
target_compile_definitions(erode_commands PUBLIC CLI11_COMPILE)

erode_program(erode SOURCES main.cc USES erode_commands)
