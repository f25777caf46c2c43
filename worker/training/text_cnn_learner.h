#pragma once

#include <memory>

#include "erode/v1/training.pb.h"
#include "worker/training/learner.h"

namespace erode {

// Trains a text CNN by cross-entropy, with dropout before its dense layer. `model` has its defaults
// filled in, and `dataset` must outlive the learner.
std::unique_ptr<Learner> MakeTextCnnLearner(const v1::Model& model, const v1::Dataset& dataset);

}  // namespace erode
