// Lets a command tidy up when it is asked to stop.
#pragma once

#include <atomic>
#include <cstdlib>

#include "common/signals.h"

namespace erode {

// The signal that asked this command to stop, or 0.
inline std::atomic<int> stop_signal = 0;

// Call it before a session is opened, which starts threads.
inline void CatchStopSignals() {
  OnStopSignal([](int signal) {
    // A second one does not wait for the tidying up, which happens without this process too.
    if (stop_signal.exchange(signal) != 0) std::_Exit(128 + signal);
  });
}

// As a shell reports a program that the signal ended.
inline int StoppedStatus() { return 128 + stop_signal; }

}  // namespace erode
