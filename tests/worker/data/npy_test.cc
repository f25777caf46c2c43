#include "worker/data/npy.h"

#include <random>

#include <absl/strings/str_cat.h>
#include <gtest/gtest.h>

#include "tests/matchers.h"

namespace erode {
namespace {

using namespace std::string_literals;  // NOLINT(google-build-using-namespace)

std::string File(const std::string& header, size_t value_bytes = 48) {
  return absl::StrCat("\x93NUMPY\1\0"s, std::string{static_cast<char>(header.size()), 0}, header,
                      std::string(value_bytes, 1));
}

std::string Header(const std::string& type, const std::string& shape = "(2, 3)") {
  return absl::StrCat("{'descr': ", type, ", 'fortran_order': False, 'shape': ", shape, ", }\n");
}

TEST(NpyTest, ReadsHeadersThatOtherWritersMake) {
  const std::string file = File(R"({"shape":(2L,3L,),"fortran_order":True,"descr":"u1"})");
  const absl::StatusOr<NpyArray> array = ParseNpy(file);
  ASSERT_THAT(array, IsOk());
  EXPECT_EQ(DescribeShape(*array), "[2, 3]");
  EXPECT_TRUE(array->fortran_order);
  EXPECT_EQ(ReadNumbers<float>(*array), std::vector<float>(6, 1));
}

TEST(NpyTest, SaysWhatIsWrong) {
  EXPECT_THAT(ParseNpy(""), IsRefused("is empty"));
  EXPECT_THAT(ParseNpy("1,2,3\n"), IsRefused("is not a .npy file"));
  EXPECT_THAT(ParseNpy("\x80\4"), IsRefused("is a pickle"));
  EXPECT_THAT(ParseNpy("MATLAB 5.0 MAT-file"), IsRefused("is a MATLAB file"));
  EXPECT_THAT(ParseNpy("\x93NUMPY\4"), IsRefused("version 4"));
  EXPECT_THAT(ParseNpy(File(Header("'<c8'"))), IsRefused("complex"));
  EXPECT_THAT(ParseNpy(File(Header("'<M8[s]'"))), IsRefused("unknown type"));
  EXPECT_THAT(ParseNpy(File(Header("'<f3'"))), IsRefused("unknown type"));
  EXPECT_THAT(ParseNpy(File(Header("[('a', '<f4')]"))), IsRefused("named fields"));
  EXPECT_THAT(ParseNpy(File(Header("'<f4'", "(-2, 3)"))), IsRefused("malformed"));
  EXPECT_THAT(ParseNpy(File(Header("'<f4'", "(2, 4611686018427387904)"))), IsRefused("cut short"));
  const std::string whole = File(Header("'<f8'"));
  for (size_t size = 1; size < whole.size(); ++size) {
    EXPECT_THAT(ParseNpy(std::string_view(whole).substr(0, size)), IsRefused("cut short")) << size;
  }
}

TEST(NpyTest, NoHeaderLeadsOutsideTheFile) {
  const std::vector<std::string> words = {
      "0",   "1", "2", "8", "16", "9999999999", "9223372036854775807",
      "-",   ",", "(", ")", "'",  "",           "U",
      "S",   "f", "i", "b", ">",  "}",          "True",
      "\0"s, " "};
  std::mt19937 random(5);  // NOLINT(bugprone-random-generator-seed)
  int accepted = 0;
  for (int trial = 0; trial < 30'000; ++trial) {
    std::string header = Header(trial % 2 == 0 ? "'<f4'" : "'<U1'", "(2, 1, 3)");
    for (uint32_t edits = 1 + (random() % 2); edits > 0; --edits) {
      header.replace(random() % header.size(), random() % 2, words[random() % words.size()]);
    }
    std::string file = File(header, random() % 100);
    if (trial % 10 == 0) file[random() % file.size()] = static_cast<char>(random());
    const absl::StatusOr<NpyArray> array = ParseNpy(file);
    if (!array.ok()) {
      ASSERT_TRUE(absl::IsInvalidArgument(array.status()));
      continue;
    }
    ++accepted;
    ASSERT_GE(array->bytes.begin(), file.data());
    ASSERT_LE(array->bytes.end(), file.data() + file.size());
    uint64_t values = 1;
    for (const int64_t extent : array->shape) values *= extent;
    ASSERT_EQ(ReadAsText(*array).size(), values) << header;
    if (!array->is_text()) ASSERT_EQ(ReadNumbers<double>(*array).size(), values);
  }
  EXPECT_GT(accepted, 500);
}

}  // namespace
}  // namespace erode
