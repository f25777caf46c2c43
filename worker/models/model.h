#pragma once

#include <absl/status/status.h>

#include "worker/models/anatomy.h"
#include "worker/models/safetensors.h"

namespace erode {

// The pristine copy of a model of any architecture, from which its damaged forms are written.
class Model {
 public:
  Model() = default;
  Model(Model&&) = default;
  Model& operator=(Model&&) = default;
  virtual ~Model() = default;

  virtual const Anatomy& anatomy() const = 0;

  // By its index in the anatomy.
  virtual const StoredTensor& pristine(int tensor) const = 0;

  // Fails if the weights may have changed since the model was opened.
  virtual absl::Status CheckUntouched() const { return absl::OkStatus(); }
};

}  // namespace erode
