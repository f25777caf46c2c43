// Options that several commands take.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>

#include "client/commands/command_line.h"
#include "client/local/worker_pool.h"
#include "client/slurm.h"
#include "erode/v1/sweep_service.pb.h"

namespace erode {

// Refuses what is not UTF-8, which the API cannot carry.
CLI::Validator ValidText();

void AddSweepId(CLI::App& command, int64_t& id);

void AddJsonFlag(CLI::App& command, bool& json);

// --set.
void AddOverrides(CLI::App& command, std::vector<std::string>& overrides);

// --priority, --max-workers, --time-limit and --device-kind.
void AddSweepOptions(CLI::App& command, v1::SweepOptions& options);

// --workers, --device, --threads, --cache-mb and --memory-mb.
void AddPoolOptions(CLI::App& command, PoolOptions& pool);

// The number of workers, by the name given, which it returns; --idle-seconds; and what follows
// `--`.
CLI::Option& AddSlurmOptions(const CommandLine& line, CLI::App& command, const std::string& name,
                             SlurmOptions& slurm);

}  // namespace erode
