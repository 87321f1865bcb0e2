// Frames must not depend on the processor, the floating-point modes, the
// compiler's flags or the release.

#include <algorithm>
#include <cfenv>
#include <cstddef>
#include <cstdint>
#include <fstream>
#include <iterator>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/crc/crc32c.h"
#include "gtest/gtest.h"
#include "pcomm/codec/frame.h"
#include "pcomm/codec/internal/bytes.h"
#include "pcomm/codec/internal/crc.h"
#include "pcomm/codec/internal/frame_header.h"
#include "pcomm/codec/testing/golden.h"
#include "pcomm/codec/testing/simd_target.h"
#include "pcomm/codec/testing/streams.h"
#include "pcomm/codec/testing/synthetic.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace pcomm::codec {
namespace {

Frames ReadFrames(const GoldenStream& golden) {
  std::ifstream file(golden.path(), std::ios::binary);
  const std::string stored(std::istreambuf_iterator<char>(file), {});
  Frames frames;
  for (auto rest = std::as_bytes(std::span(stored)); !rest.empty();) {
    const auto frame = rest.first(InspectFrame(rest).value().frame_bytes);
    frames.emplace_back(frame.begin(), frame.end());
    rest = rest.subspan(frame.size());
  }
  return frames;
}

void ExpectGoldenOnEveryTarget() {
  for (const GoldenStream& golden : kGoldenStreams) {
    const Frames stored = ReadFrames(golden);
    for (const int64_t target : SimdTargets()) {
      const ScopedSimdTarget scope(target);
      EXPECT_TRUE(DecodeAll(golden.options(), stored) == golden.messages())
          << golden.name << " on " << hwy::TargetName(target);
      // The other modes' bytes may change with the version of lz4 or zstd.
      if (golden.mode != Mode::kPredict) continue;
      EXPECT_TRUE(golden.Encode() == stored)
          << golden.name << " on " << hwy::TargetName(target);
    }
  }
}

TEST(GoldenTest, StoredStreamsAreReadAndWrittenUnchanged) {
  ExpectGoldenOnEveryTarget();
}

TEST(GoldenTest, StoredStreamsUseEveryMethod) {
  std::set<internal::Method> methods;
  for (const GoldenStream& golden : kGoldenStreams) {
    for (const Frame& frame : ReadFrames(golden)) {
      methods.insert(
          internal::ParseHeader(internal::AsBytes(frame)).value().method);
    }
  }
  EXPECT_EQ(methods.size(),
            static_cast<size_t>(internal::Method::kDeltaZstd) + 1);
}

TEST(TargetTest, EachWritesThePortableTargetsBytesAndReadsThem) {
  ASSERT_NE(SimdTargets().back() & (HWY_SCALAR | HWY_EMU128), 0);
  for (const ElementType type : kElementTypes) {
    for (const Pattern pattern :
         {Pattern::kSpecial, Pattern::kTiny, Pattern::kMostlyStill}) {
      // More than one of the kernels' blocks, and a ragged end.
      const size_t elements = 4400 / ElementBytes(type) + 3;
      const Messages messages = Synthesize(pattern, type, elements, 10);
      for (const Mode mode : {Mode::kPredict, Mode::kDeltaLz4, Mode::kAuto}) {
        const Options options = {.type = type,
                                 .mode = mode,
                                 .max_message_bytes = messages[0].size()};
        const Frames portable = [&] {
          const ScopedSimdTarget scope(SimdTargets().back());
          return EncodeAll(options, messages);
        }();
        for (const int64_t target : SimdTargets()) {
          const ScopedSimdTarget scope(target);
          EXPECT_TRUE(EncodeAll(options, messages) == portable &&
                      DecodeAll(options, portable) == messages)
              << ElementTypeName(type) << " " << ModeName(mode) << " on "
              << hwy::TargetName(target);
        }
      }
    }
  }
}

TEST(TargetTest, EachComputesAbseilsChecksumAndCopies) {
  const Message random =
      Synthesize(Pattern::kRandom, ElementType::kBytes, 1100, 1)[0];
  for (const int64_t target : SimdTargets()) {
    const ScopedSimdTarget scope(target);
    for (uint32_t size = 0; size <= random.size(); ++size) {
      const internal::Bytes bytes = internal::AsBytes(random).last(size);
      const uint32_t start = size * 0x9E3779B9;
      std::vector<uint8_t> copy(size);
      ASSERT_EQ(
          internal::ExtendCrc(start, bytes, copy.data()),
          static_cast<uint32_t>(absl::ExtendCrc32c(
              absl::crc32c_t{start}, {internal::AsChars(bytes.data()), size})))
          << size << " bytes on " << hwy::TargetName(target);
      ASSERT_TRUE(std::ranges::equal(copy, bytes));
    }
  }
}

class FloatModeTest : public testing::Test {
 protected:
  FloatModeTest() { std::fegetenv(&saved_); }
  ~FloatModeTest() override { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_;
};

TEST_F(FloatModeTest, RoundingChangesNoFrameAndIsKept) {
  for (const int rounding : {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO}) {
    ASSERT_EQ(std::fesetround(rounding), 0);
    ExpectGoldenOnEveryTarget();
    EXPECT_EQ(std::fegetround(), rounding);
  }
}

TEST_F(FloatModeTest, TheCallerSeesNoExceptionFlags) {
  std::feclearexcept(FE_ALL_EXCEPT);
  ExpectGoldenOnEveryTarget();
  EXPECT_EQ(std::fetestexcept(FE_INVALID | FE_OVERFLOW | FE_UNDERFLOW), 0);
}

#ifdef __x86_64__
TEST_F(FloatModeTest, FlushingDenormalsAndTrappingChangeNoFrameAndAreKept) {
  constexpr unsigned kDenormalsAreZero = 0x40;
  const unsigned modes =
      _MM_FLUSH_ZERO_ON | kDenormalsAreZero | _MM_ROUND_UP | _MM_MASK_INEXACT;
  _mm_setcsr(modes);
  ExpectGoldenOnEveryTarget();
  EXPECT_EQ(_mm_getcsr() & ~_MM_EXCEPT_MASK, modes);
}
#endif

}  // namespace
}  // namespace pcomm::codec
