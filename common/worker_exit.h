#pragma once

namespace erode {

// The exit status of a worker that is broken or whose token is refused. It is not to be restarted.
inline constexpr int kUnfitWorker = 3;

}  // namespace erode
