// Usage: hub_fetch ID
// Prints a line for each report of FetchFromHub, then "OK COMMIT FOLDER" or "CODE MESSAGE".

#include <iostream>

#include "worker/data/hub/hub.h"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  std::cout << std::unitbuf;
  const auto snapshot = erode::FetchFromHub(
      argv[1], [](std::string_view activity) { std::cout << activity << '\n'; });
  std::cout << snapshot.status().code() << ' ';
  if (!snapshot.ok()) {
    std::cout << snapshot.status().message() << '\n';
    return 1;
  }
  std::cout << snapshot->commit << ' ' << snapshot->folder.string() << '\n';
  return 0;
}
