#include "common/text.h"

#include <bit>
#include <cmath>
#include <cstdlib>
#include <string>

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "common/statistics.h"

namespace erode {
namespace {

TEST(FormatNumber, ReadsBackAsTheSameDouble) {
  EXPECT_TRUE(rc::check([] {
    const auto value = std::bit_cast<double>(*rc::gen::resize(100, rc::gen::arbitrary<uint64_t>()));
    RC_PRE(!std::isnan(value));
    RC_ASSERT(std::strtod(FormatNumber(value).c_str(), nullptr) == value);
  }));
  EXPECT_EQ(FormatNumber(0.0001), "0.0001");
  EXPECT_EQ(FormatNumber(1000000), "1000000");
  EXPECT_EQ(FormatNumber(-NAN), "nan");
}

TEST(Rounded, KeepsOrdinaryNumbersPlain) {
  EXPECT_EQ(Rounded(348.2, 2), "350");
  EXPECT_EQ(Rounded(0.012345, 3), "0.0123");
  EXPECT_EQ(Rounded(1.234e9, 2), "1.2e+09");
}

TEST(Printable, EscapesControlsAndStrayBytes) {
  EXPECT_EQ(Printable(std::string("é\x1b\xFF\xC2\x9B\0", 7)), R"(é\x1b\xff\xc2\x9b\x00)");
  EXPECT_EQ(Printable("\u200f\u2028"), R"(\xe2\x80\x8f\xe2\x80\xa8)");
  EXPECT_TRUE(rc::check([](const std::string& bytes) {
    RC_ASSERT(Printable(Printable(bytes)) == Printable(bytes));
  }));
}

TEST(Moments, CountsNonFiniteValuesApart) {
  Moments moments;
  for (const double value : {1e9 + 1, 1e9 + 2, HUGE_VAL, 1e9 + 3}) moments.Add(value);
  EXPECT_EQ(moments.mean(), 1e9 + 2);
  EXPECT_EQ(moments.deviation(), 1);
  EXPECT_EQ(moments.non_finite(), 1);
}

}  // namespace
}  // namespace erode
