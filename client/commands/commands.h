// Each of these adds the commands of one file in this folder.
#pragma once

#include "client/commands/command_line.h"

namespace erode {

void AddLaunchCommands(CommandLine& line);
void AddInspectCommands(CommandLine& line);
void AddControlCommands(CommandLine& line);
void AddResultCommands(CommandLine& line);
void AddTranscriptsCommand(CommandLine& line);
void AddGeometryCommand(CommandLine& line);
void AddNodeCommands(CommandLine& line);
void AddScheduleCommands(CommandLine& line);
void AddLocalCommands(CommandLine& line);
void AddCredentialCommands(CommandLine& line, CLI::App& admin);
void AddAccountCommands(CommandLine& line, CLI::App& admin);

}  // namespace erode
