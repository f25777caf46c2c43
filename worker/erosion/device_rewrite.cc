#include "worker/erosion/device_rewrite.h"

#include <algorithm>
#include <span>

#include <c10/core/DeviceGuard.h>

#include "worker/erosion/lanes.h"
#include "worker/models/tensors.h"

namespace erode {
namespace {

// The most pristine values that are on the device at once.
constexpr int64_t kPieceSize = 1 << 22;
constexpr int64_t kMostLanes = 1 << 17;

Format FormatOf(at::ScalarType type) {
  if (type == at::kBFloat16) return Format::kBf16;
  return type == at::kHalf ? Format::kFp16 : Format::kFp32;
}

// As bytes, since values in a mapped file need not be aligned.
at::Tensor Upload(std::span<const std::byte> bytes, at::Device device) {
  return at::from_blob(const_cast<std::byte*>(bytes.data()), {std::ssize(bytes)}, at::kByte)
      .to(device);
}

// Copies of small arrays on a device, which last as long as this does.
class Uploads {
 public:
  explicit Uploads(at::Device device) : device_(device) {}

  template <typename T>
  const T* Add(const std::vector<T>& values) {
    held_.push_back(Upload(std::as_bytes(std::span(values)), device_));
    return static_cast<const T*>(held_.back().const_data_ptr());
  }

  LaneMask AddMask(const AxisMask* mask) {
    if (mask == nullptr) return {};
    return {Add(mask->marks()), static_cast<uint32_t>(mask->marks().size()),
            static_cast<uint32_t>(mask->stride())};
  }

 private:
  at::Device device_;
  std::vector<at::Tensor> held_;
};

// Calls visit(begin, values) for each piece of the tensor, with its values on `device`.
template <typename Visit>
void ForEachPiece(const StoredTensor& tensor, at::Device device, Visit visit) {
  const at::ScalarType type = ScalarTypeOf(tensor.dtype.value_or(v1::DTYPE_FP32));
  const auto width = static_cast<int64_t>(at::elementSize(type));
  const int64_t total = std::ssize(tensor.bytes) / width;
  for (int64_t begin = 0; begin < total; begin += kPieceSize) {
    const int64_t size = std::min(kPieceSize, total - begin);
    visit(begin, Upload(tensor.bytes.subspan(begin * width, size * width), device).view(type));
  }
}

void RunLanes(const LaneJob& job, at::Device device) {
  if (!device.is_cuda()) {
    // The devices that tests simulate, in the host's memory.
    for (uint32_t lane = 0; lane < job.lanes; ++lane) RewriteLane(job, lane);
    return;
  }
#ifdef ERODE_CUDA
  const c10::DeviceGuard current(device);
  const char* const error = LaunchLanes(job);
#else
  const char* const error = "erode was built without ERODE_CUDA";
#endif
  TORCH_CHECK(error == nullptr, "could not damage a tensor on ", device, ": ", error);
}

}  // namespace

DamageTally RewriteOnDevice(const StoredTensor& pristine, absl::Span<const TensorEdit> edits,
                            const AxisMask* scope, const at::Tensor& output) {
  const at::Device device = output.device();
  if (edits.empty()) {
    ForEachPiece(pristine, device, [&](int64_t begin, const at::Tensor& values) {
      output.view(-1).narrow(0, begin, values.numel()).copy_(values);
    });
    return {};
  }

  Uploads uploads(device);
  std::vector<LaneEdit> lane_edits;
  for (const TensorEdit& edit : edits) {
    lane_edits.push_back({edit.action, static_cast<float>(edit.mean),
                          uploads.AddMask(edit.mask ? &*edit.mask : nullptr)});
  }
  const int64_t lanes = std::min(kMostLanes, (output.numel() + 1) / 2);
  const at::Tensor sums = output.new_zeros({kLaneSums, lanes}, at::kDouble);
  LaneJob job{.output = output.mutable_data_ptr(),
              .format = FormatOf(output.scalar_type()),
              .edits = uploads.Add(lane_edits),
              .edit_count = static_cast<uint32_t>(edits.size()),
              .scope = uploads.AddMask(scope),
              .effects = EffectsOf(edits),
              .lanes = static_cast<uint32_t>(lanes),
              .sums = sums.mutable_data_ptr<double>()};
  // A piece is freed while its kernel may still run. That is safe, as whatever reuses its memory is
  // queued on the same stream.
  ForEachPiece(pristine, device, [&](int64_t begin, const at::Tensor& values) {
    job.begin = begin;
    job.size = values.numel();
    job.pristine = values.const_data_ptr();
    job.pristine_format = FormatOf(values.scalar_type());
    RunLanes(job, device);
  });

  const at::Tensor totals = sums.sum(1).cpu();
  const auto total = [&](LaneSum sum) { return totals.const_data_ptr<double>()[sum]; };
  const auto count = [&](LaneSum sum) { return static_cast<int64_t>(total(sum)); };
  return Completed({.targeted = count(kTargeted),
                    .changed = count(kChanged),
                    .picked = count(kPicked),
                    .noised = count(kNoised),
                    .noise_squares = total(kNoiseSquares),
                    .error_squares = total(kErrorSquares)},
                   job.effects);
}

}  // namespace erode
