#include "common/data_roots.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <random>
#include <thread>

#include <absl/strings/str_cat.h>
#include <gtest/gtest.h>

#include "common/input_files.h"
#include "tests/matchers.h"

namespace erode {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kOutside = "is outside your data roots";

class DataRootsTest : public testing::Test {
 protected:
  DataRootsTest() {
    for (const char* folder : {"root", "root/in", "root-2", "root-2/in"}) {
      fs::create_directories(top_ / folder);
      WriteFile(top_ / folder / "file", folder).IgnoreError();
    }
  }
  ~DataRootsTest() override { fs::remove_all(top_); }

  absl::StatusOr<std::string> Read(const fs::path& path, const fs::path& root = "root") const {
    const DataRoots roots({top_ / root});
    const Confinement confined(&roots);
    return ReadFile(top_ / path);
  }

  const fs::path top_ = fs::canonical(testing::TempDir()) / absl::StrCat("roots-", getpid());
};

TEST_F(DataRootsTest, AgreesWithTheKernelAndTellsNothingOfWhatIsOutside) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  const auto draw = [&](int longest) {
    constexpr std::array kNames = {"..", ".", "in", "file", "a", "b", "root", "root-2"};
    fs::path path = random() % 4 == 0 ? top_ / "root" : "";
    for (int n = 1 + (random() % longest); n > 0; --n) path /= kNames[random() % kNames.size()];
    return path;
  };
  int read = 0;
  int refused = 0;
  for (int tree = 0; tree < 100; ++tree) {
    for (const char* link : {"root/a", "root/b", "root/in/a", "root-2/a"}) {
      fs::remove(top_ / link);
      fs::create_symlink(draw(2), top_ / link);
    }
    for (int trial = 0; trial < 30; ++trial) {
      const fs::path path = top_ / "root" / draw(3) / "file";
      const absl::StatusOr<std::string> confined = Read(path);
      const absl::StatusOr<std::string> free = ReadFile(path);
      if (confined.ok()) {
        ++read;
        EXPECT_THAT(free, IsOkAndHolds(*confined)) << path;
        EXPECT_THAT(*confined, testing::AnyOf("root", "root/in")) << path;
      } else if (free.ok()) {
        ++refused;
        EXPECT_THAT(confined, IsRefused(kOutside)) << path;
      }
      fs::rename(top_ / "root-2", top_ / "hidden");
      EXPECT_EQ(Read(path), confined) << path;
      fs::rename(top_ / "hidden", top_ / "root-2");
    }
  }
  EXPECT_GT(read, 200);
  EXPECT_GT(refused, 10);
}

TEST_F(DataRootsTest, FollowsLinksThatStayInside) {
  fs::create_symlink("root", top_ / "alias");
  fs::create_symlink(top_ / "alias/in/file", top_ / "root/absolute");
  fs::create_symlink("../root/in", top_ / "root/relative");
  for (const char* path : {"alias/absolute", "root/relative/file", "root/relative/../in/file"}) {
    EXPECT_THAT(Read(path, "alias"), IsOkAndHolds("root/in")) << path;
  }
  EXPECT_THAT(Read("", "alias"), IsRefused(kOutside));
}

TEST_F(DataRootsTest, ALinkThatIsSwappedInGainsNothing) {
  fs::create_symlink("../root-2/in", top_ / "root/link");
  const std::jthread swapper([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      renameat2(AT_FDCWD, (top_ / "root/in").c_str(), AT_FDCWD, (top_ / "root/link").c_str(),
                RENAME_EXCHANGE);
    }
  });
  for (int trial = 0; trial < 5000; ++trial) {
    ASSERT_EQ(Read("root/in/file").value_or("root/in"), "root/in");
  }
}

TEST_F(DataRootsTest, AUserCannotPointTheirRootElsewhere) {
  fs::create_symlink("root-2", top_ / "granted");
  if (lchown((top_ / "granted").c_str(), geteuid() + 1, 0) != 0) GTEST_SKIP() << "needs root";
  EXPECT_THAT(Read("granted/file", "granted"), IsRefused(kOutside));
}

TEST_F(DataRootsTest, RefusesPipesAndWriting) {
  ASSERT_EQ(mkfifo((top_ / "root/pipe").c_str(), 0600), 0);
  EXPECT_THAT(Read("root/pipe"), IsRefused("is neither a file nor a folder"));
  const DataRoots roots({top_});
  const Confinement confined(&roots);
  EXPECT_FALSE(WriteFile(top_ / "root/new", "").ok());
}

TEST_F(DataRootsTest, AListingKeepsToTheRoots) {
  const DataRoots roots({top_ / "root"});
  for (const char* target : {"../../root-2/file", "../../root-2/gone", "../../root-2"}) {
    fs::remove(top_ / "root/in/link");
    fs::create_symlink(target, top_ / "root/in/link");
    const Confinement confined(&roots);
    EXPECT_THAT(ListInput(top_ / "root"), IsRefused(kOutside)) << target;
  }
}

}  // namespace
}  // namespace erode
