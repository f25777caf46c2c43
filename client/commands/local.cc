// The commands about the local stack.
#include <iostream>

#include "client/commands/commands.h"
#include "client/local/stack.h"
#include "client/local/supervisor.h"
#include "common/status.h"

namespace erode {

absl::StatusOr<int> UpCommand(const Arguments& arguments) {
  ERODE_ASSIGN_OR_RETURN(const Home home, Home::Open());
  ERODE_RETURN_IF_ERROR(LocalStack(home).Up(arguments.pool));
  std::cout << "erode is up at " << home.address() << '\n';
  return 0;
}

absl::StatusOr<int> DownCommand(const Arguments& /*arguments*/) {
  ERODE_ASSIGN_OR_RETURN(const Home home, Home::Open());
  ERODE_RETURN_IF_ERROR(LocalStack(home).Down());
  std::cout << "erode is down\n";
  return 0;
}

absl::StatusOr<int> SuperviseCommand(const Arguments& arguments) {
  ERODE_ASSIGN_OR_RETURN(const Home home, Home::Open());
  ERODE_RETURN_IF_ERROR(Supervise(home, arguments.pool));
  return 0;
}

}  // namespace erode
