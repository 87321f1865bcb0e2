// Lets a test choose which of the codec's kernels run.

#ifndef PCOMM_CODEC_TESTING_SIMD_TARGET_H_
#define PCOMM_CODEC_TESTING_SIMD_TARGET_H_

#include <cstdint>
#include <vector>

#include "pcomm/codec/internal/simd_targets.h"

// Highway's headers must follow the choice of targets.
#include "hwy/targets.h"

namespace pcomm::codec {

// Those that are compiled and that this processor has; the portable one last.
inline const std::vector<int64_t>& SimdTargets() {
  static const auto* const targets =
      new std::vector<int64_t>(hwy::SupportedAndGeneratedTargets());
  return *targets;
}

// Makes every kernel use `target` while it lives.
class ScopedSimdTarget {
 public:
  explicit ScopedSimdTarget(int64_t target) {
    hwy::SetSupportedTargetsForTest(target);
  }
  ScopedSimdTarget(const ScopedSimdTarget&) = delete;
  ScopedSimdTarget& operator=(const ScopedSimdTarget&) = delete;
  ~ScopedSimdTarget() { hwy::SetSupportedTargetsForTest(0); }
};

}  // namespace pcomm::codec

#endif  // PCOMM_CODEC_TESTING_SIMD_TARGET_H_
