// From credits to a raw score and an IQ.
#pragma once

#include "erode/v1/interview.pb.h"
#include "erode/v1/results.pb.h"

namespace erode {

using IqTable = google::protobuf::RepeatedPtrField<v1::IqPoint>;

// The sum over a battery's items of weight times credit.
class RawScore {
 public:
  // `chance` is the credit that a guess would get.
  void Add(double weight, double credit, double chance);

  // Adds `raw_score` if there are weights or a table, and `iq` if there is a table. It is linear
  // between the table's rows, and level beyond its ends.
  void Report(const IqTable& table, v1::Result& result) const;

 private:
  double score_ = 0;
  double chance_ = 0;
  bool weighted_ = false;
};

}  // namespace erode
