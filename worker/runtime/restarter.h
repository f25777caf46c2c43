#pragma once

#include <string>

namespace erode {

// Starts this program afresh in the same process, which is the one way to end a thread that will
// not stop. Whatever started the process goes on seeing it as alive.
class Restarter {
 public:
  // Make it on the main thread. `argv` is main's.
  explicit Restarter(char** argv);

  // May be called on any thread. Exits with status 1 if the program cannot be started.
  [[noreturn]] void operator()() const;

 private:
  char** argv_;
  std::string program_;
  int parent_death_signal_ = 0;
};

}  // namespace erode
