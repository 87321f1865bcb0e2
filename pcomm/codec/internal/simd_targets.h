// Limits the kernels to the portable target, AVX2, AVX-512 (from Ice Lake and
// Zen 4 on) and NEON, which keeps the build short. Include it before any
// Highway header.

#ifndef PCOMM_CODEC_INTERNAL_SIMD_TARGETS_H_
#define PCOMM_CODEC_INTERNAL_SIMD_TARGETS_H_

// Keeps the portable target whatever -march says, so that tests can compare
// the others with it.
#if !defined(HWY_COMPILE_ALL_ATTAINABLE) &&                                   \
    !defined(HWY_COMPILE_ONLY_STATIC) && !defined(HWY_COMPILE_ONLY_SCALAR) && \
    !defined(HWY_COMPILE_ONLY_EMU128)
#define HWY_COMPILE_ALL_ATTAINABLE
#endif

// Highway 1.2 builds this target only on request.
#ifndef HWY_WANT_AVX3_DL
#define HWY_WANT_AVX3_DL
#endif

#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS \
  (~(HWY_SCALAR | HWY_EMU128 | HWY_AVX2 | HWY_AVX3_DL | HWY_NEON))

#endif  // PCOMM_CODEC_INTERNAL_SIMD_TARGETS_H_
