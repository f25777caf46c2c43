#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <CLI/CLI.hpp>
#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

namespace erode {

class Session;

// The tree of commands. Each has a struct for its arguments, and a handler that returns the exit
// status. An error of InvalidArgument or NotFound means exit status 2, and any other 1.
class CommandLine {
 public:
  template <typename Arguments>
  struct Added {
    CLI::App& command;
    // Bind the command's options to these.
    Arguments& arguments;
  };

  explicit CommandLine(const std::string& version);

  CLI::App& root() { return root_; }

  // Adds a command that only holds others.
  static CLI::App& AddFamily(CLI::App& parent, const std::string& name, const std::string& help) {
    return *parent.add_subcommand(name, help)->require_subcommand(1);
  }

  // `handler` is given --server, which is empty in local mode.
  template <typename Arguments>
  Added<Arguments> Add(CLI::App& parent, const std::string& name, const std::string& help,
                       absl::StatusOr<int> (*handler)(const std::string& server,
                                                      const Arguments&)) {
    const auto arguments = std::make_shared<Arguments>();
    return {Register(parent, name, help, [=, this] { return handler(server_, *arguments); }),
            *arguments};
  }

  // `handler` is given a session with --server, or with the local stack.
  template <typename Arguments>
  Added<Arguments> Add(CLI::App& parent, const std::string& name, const std::string& help,
                       absl::StatusOr<int> (*handler)(Session&, const Arguments&)) {
    const auto arguments = std::make_shared<Arguments>();
    const auto with = [=](Session& session) { return handler(session, *arguments); };
    return {Register(parent, name, help, [=, this] { return InSession(with); }), *arguments};
  }

  // The words after `--`, as they were typed. CLI11 would take one in brackets for a list.
  const std::vector<std::string>& passed_on() const { return passed_on_; }

  // Runs the command that the words choose, and returns the exit status.
  int Run(int argc, char** argv);

 private:
  using Handler = std::function<absl::StatusOr<int>()>;

  CLI::App& Register(CLI::App& parent, const std::string& name, const std::string& help,
                     Handler handler);
  absl::StatusOr<int> InSession(absl::FunctionRef<absl::StatusOr<int>(Session&)> handler) const;

  CLI::App root_;
  std::string server_;
  std::vector<std::string> passed_on_;
  Handler chosen_;
};

}  // namespace erode
