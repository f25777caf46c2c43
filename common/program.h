// How erode's programs start and end. Exit status: 0 done, 1 failed, 2 bad usage or input.
#pragma once

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <optional>
#include <string_view>

#include <CLI/CLI.hpp>
#include <absl/strings/ascii.h>

#include "common/status.h"
#include "common/text.h"

namespace erode {

// Returns the exit status if the program should end now, after a usage error or --help.
inline std::optional<int> ParseCommandLine(CLI::App& app, int argc, char** argv) {
  try {
    app.parse(argc, argv);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
}

// Prints the error, if there is one, and returns the exit status.
inline int Conclude(std::string_view program, const absl::Status& status) {
  if (status.ok()) return 0;
  std::cerr << program << ": " << Printable(absl::StripAsciiWhitespace(status.message())) << '\n';
  return absl::IsInvalidArgument(status) || absl::IsNotFound(status) ? 2 : 1;
}

// Calls `main`, and exits. An exception that gets this far is an error like any other, not an
// abort. Exit handlers are skipped: OpenSSL's would free what gRPC's threads may still be using.
[[noreturn]] inline int GuardMain(int (*main)(int, char**), int argc, char** argv) noexcept {
  int status = 1;
  try {
    status = main(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", program_invocation_short_name, error.what());
  }
  std::fflush(nullptr);
  std::_Exit(status);
}

}  // namespace erode
