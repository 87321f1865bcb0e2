#include "pcomm/codec/options.h"

#include <bit>
#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "gtest/gtest.h"
#include "pcomm/codec/decoder.h"
#include "pcomm/codec/encoder.h"
#include "pcomm/codec/testing/refusal.h"
#include "pcomm/codec/testing/streams.h"
#include "pcomm/codec/testing/synthetic.h"

namespace pcomm::codec {
namespace {

constexpr absl::StatusCode kInvalid = absl::StatusCode::kInvalidArgument;

TEST(OptionsTest, NamesReadBack) {
  for (const ElementType type : kElementTypes) {
    EXPECT_EQ(ParseElementType(ElementTypeName(type)).value(), type);
  }
  for (const Mode mode : kModes) {
    EXPECT_EQ(ParseMode(ModeName(mode)).value(), mode);
  }
}

TEST(OptionsTest, OtherSpellingsAreUnderstood) {
  EXPECT_EQ(ParseElementType(" Double ").value(), ElementType::kFloat64);
  EXPECT_EQ(ParseElementType("bf16").value(), ElementType::kFloat16);
  EXPECT_EQ(ParseMode("DELTA_ZSTD").value(), Mode::kDeltaZstd);
}

TEST(OptionsTest, AnUnknownNameListsTheChoices) {
  EXPECT_TRUE(
      IsRefusal(ParseElementType("f128").status(), kInvalid, "f32, f64"));
  EXPECT_TRUE(IsRefusal(ParseMode("").status(), kInvalid, "auto, raw"));
}

TEST(OptionsTest, HistoryIsWhatTheModeCanUseWithinTheBound) {
  Options options = {.type = ElementType::kFloat64, .max_message_bytes = 960};
  EXPECT_EQ(HistoryBytes(options), 8U * 960);
  options.max_history_bytes = 3000;
  EXPECT_EQ(HistoryBytes(options), 3U * 960);
  options.mode = Mode::kDeltaLz4;
  EXPECT_EQ(HistoryBytes(options), 960U);
  options.mode = Mode::kZstd;
  EXPECT_EQ(HistoryBytes(options), 0U);
}

TEST(OptionsTest, BothEndsNameTheOptionThatIsWrong) {
  const struct {
    Options options;
    std::string words;
  } cases[] = {
      {{}, "max_message_bytes is 0"},
      {{.max_message_bytes = kMessageBytesLimit + 1}, "1073741825"},
      {{.type = std::bit_cast<ElementType>(uint8_t{8}), .max_message_bytes = 8},
       "element type 8"},
      {{.mode = std::bit_cast<Mode>(uint8_t{7}), .max_message_bytes = 8},
       "mode 7"},
      {{.mode = Mode::kDeltaZstd,
        .max_message_bytes = 960,
        .max_history_bytes = 959},
       "max_history_bytes is 959"},
  };
  for (const auto& [options, words] : cases) {
    EXPECT_TRUE(IsRefusal(Encoder::Create(options).status(), kInvalid, words));
    EXPECT_TRUE(IsRefusal(Decoder::Create(options).status(), kInvalid, words));
    EXPECT_EQ(HistoryBytes(options), 0U);
  }
}

}  // namespace
}  // namespace pcomm::codec
