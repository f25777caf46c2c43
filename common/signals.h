#pragma once

#include <csignal>
#include <functional>
#include <string_view>
#include <thread>

namespace erode {

// The coordinator and the worker log this once they have started, and local mode waits for it.
inline constexpr std::string_view kReadyLine = "ready for work";

// Calls `handler` with the signal's number, on a thread of its own, at each SIGINT, SIGTERM or
// SIGHUP. Call it before any other thread starts, since threads inherit the blocked signals.
inline void OnStopSignal(std::function<void(int)> handler) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  // nohup ignores SIGHUP, and a blocked signal would arrive all the same.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) {
    std::signal(SIGHUP, SIG_DFL);
    sigaddset(&signals, SIGHUP);
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread([signals, handler = std::move(handler)] {
    for (int number = 0; sigwait(&signals, &number) == 0;) handler(number);
  }).detach();
}

}  // namespace erode
