// Shields the predictor from the caller's floating-point modes, and the caller
// from the predictor's exceptions.

#ifndef PCOMM_CODEC_INTERNAL_FLOAT_ENVIRONMENT_H_
#define PCOMM_CODEC_INTERNAL_FLOAT_ENVIRONMENT_H_

#ifdef __x86_64__
#include <xmmintrin.h>
#else
#include <cfenv>
#endif

namespace pcomm::codec::internal {

// Rounds to nearest, keeps denormals and masks traps while it lives, then gives
// the caller back its own modes and flags. The arithmetic that it guards must
// be in other files, so that the compiler cannot move any out of its scope.
class DefaultFloatEnvironment {
 public:
  DefaultFloatEnvironment(const DefaultFloatEnvironment&) = delete;
  DefaultFloatEnvironment& operator=(const DefaultFloatEnvironment&) = delete;

#ifdef __x86_64__
  // <cfenv> would also save the x87 unit, which is slow and not in use.
  DefaultFloatEnvironment() : saved_(_mm_getcsr()) {
    _mm_setcsr(_MM_MASK_MASK | (saved_ & _MM_EXCEPT_MASK));
  }
  ~DefaultFloatEnvironment() { _mm_setcsr(saved_); }

 private:
  unsigned saved_;
#else
  DefaultFloatEnvironment() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatEnvironment() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_;
#endif
};

}  // namespace pcomm::codec::internal

#endif  // PCOMM_CODEC_INTERNAL_FLOAT_ENVIRONMENT_H_
