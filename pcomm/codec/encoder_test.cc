#include "pcomm/codec/encoder.h"

#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>

#include "absl/status/status.h"
#include "gtest/gtest.h"
#include "pcomm/codec/decoder.h"
#include "pcomm/codec/testing/refusal.h"
#include "pcomm/codec/testing/streams.h"
#include "pcomm/codec/testing/synthetic.h"

namespace pcomm::codec {
namespace {

using enum ElementType;
using enum Pattern;

constexpr size_t kElements = 2000;

Options OptionsFor(ElementType type, Mode mode = Mode::kAuto) {
  return {.type = type,
          .mode = mode,
          .max_message_bytes = kElements * ElementBytes(type)};
}

// Checks the round trip on the way.
double Ratio(const Options& options, const Messages& messages) {
  const Frames frames = EncodeAll(options, messages);
  EXPECT_TRUE(DecodeAll(options, frames) == messages);
  return static_cast<double>(TotalBytes(messages)) /
         static_cast<double>(TotalBytes(frames));
}

TEST(EncoderTest, EveryModeReturnsEveryTypeAndPatternBitForBit) {
  for (const ElementType type : kElementTypes) {
    for (const Pattern pattern : kPatterns) {
      const Messages messages = Synthesize(pattern, type, 531, 11);
      for (const Mode mode : kModes) {
        const Frames frames = EncodeAll(OptionsFor(type, mode), messages);
        EXPECT_TRUE(DecodeAll(OptionsFor(type), frames) == messages)
            << ElementTypeName(type) << " " << ModeName(mode) << " pattern "
            << static_cast<int>(pattern);
      }
    }
  }
}

TEST(EncoderTest, MessagesMayChangeLength) {
  constexpr size_t kLengths[] = {900, 900, 901, 7,   0,   2000, 1999, 256,
                                 255, 257, 1,   512, 512, 2000, 64,   2000};
  for (const ElementType type : kElementTypes) {
    Messages messages =
        Synthesize(kSmooth, type, kElements, std::size(kLengths));
    for (size_t i = 0; i < messages.size(); ++i) {
      messages[i].resize(kLengths[i] * ElementBytes(type));
    }
    for (const Mode mode : kModes) {
      const Options options = OptionsFor(type, mode);
      EXPECT_TRUE(DecodeAll(options, EncodeAll(options, messages)) == messages)
          << ElementTypeName(type) << " " << ModeName(mode);
    }
  }
}

TEST(EncoderTest, BuffersNeedNoAlignment) {
  Encoder encoder = Encoder::Create(OptionsFor(kFloat64)).value();
  Decoder decoder = Decoder::Create(OptionsFor(kFloat64)).value();
  for (const Message& message : Synthesize(kSmooth, kFloat64, kElements, 5)) {
    Message in(1 + message.size()), out(3 + message.size());
    Frame frame(5 + MaxFrameBytes(message.size()));
    std::ranges::copy(message, in.begin() + 1);
    const size_t bytes =
        encoder.Encode(std::span(in).subspan(1), std::span(frame).subspan(5))
            .value();
    ASSERT_TRUE(decoder
                    .Decode(std::span(frame).subspan(5, bytes),
                            std::span(out).subspan(3))
                    .ok());
    EXPECT_TRUE(std::ranges::equal(std::span(out).subspan(3), message));
  }
}

TEST(EncoderTest, RandomBytesGrowByAtMost32) {
  for (const ElementType type : kElementTypes) {
    const Messages messages = Synthesize(kRandom, type, kElements, 4);
    for (const Mode mode : kModes) {
      for (const Frame& frame : EncodeAll(OptionsFor(type, mode), messages)) {
        EXPECT_LE(frame.size(), messages[0].size() + 32);
      }
    }
  }
}

TEST(EncoderTest, ThePredictorBeatsTheLibrariesOnSmoothData) {
  for (const ElementType type : {kFloat64, kFloat32, kInt32}) {
    const Messages messages = Synthesize(kSmooth, type, kElements, 32);
    EXPECT_GT(Ratio(OptionsFor(type, Mode::kPredict), messages),
              1.5 * Ratio(OptionsFor(type, Mode::kDeltaZstd), messages))
        << ElementTypeName(type);
  }
}

TEST(EncoderTest, AutoIsNeverFarBehindTheBestFixedMode) {
  for (const ElementType type : {kFloat64, kFloat32, kFloat16, kInt32}) {
    for (const Pattern pattern : kPatterns) {
      const Messages messages = Synthesize(pattern, type, kElements, 24);
      const double automatic = Ratio(OptionsFor(type), messages);
      for (const Mode mode : {Mode::kZstd, Mode::kDeltaZstd, Mode::kPredict}) {
        EXPECT_GT(automatic, 0.95 * Ratio(OptionsFor(type, mode), messages))
            << ElementTypeName(type) << " " << ModeName(mode) << " pattern "
            << static_cast<int>(pattern);
      }
    }
  }
}

TEST(EncoderTest, AutoFollowsDataThatChangesCharacter) {
  Encoder encoder = Encoder::Create(OptionsFor(kFloat64)).value();
  for (const Pattern pattern : {kSmooth, kTiled, kSmooth, kNoise, kSmooth}) {
    const Messages messages = Synthesize(pattern, kFloat64, kElements, 40);
    Frame last;
    for (const Message& message : messages) last = EncodeOne(encoder, message);
    const Frame fresh = EncodeAll(OptionsFor(kFloat64), messages).back();
    EXPECT_LT(last.size(), fresh.size() * 5 / 4) << static_cast<int>(pattern);
  }
}

TEST(EncoderTest, ARepeatedMessageCostsOnlyItsHeader) {
  const Messages twice(2, Synthesize(kRandom, kBytes, kElements, 1)[0]);
  EXPECT_EQ(EncodeAll(OptionsFor(kBytes), twice)[1].size(), kFrameHeaderBytes);
}

TEST(EncoderTest, ALongMessageWithOneChangeCostsAFewBytes) {
  const Messages messages = Synthesize(kMostlyStill, kInt16, 100'000, 3);
  const Options options = {.type = kInt16,
                           .mode = Mode::kPredict,
                           .max_message_bytes = messages[0].size()};
  const Frames frames = EncodeAll(options, messages);
  EXPECT_LT(frames[2].size(), 80U);
  EXPECT_TRUE(DecodeAll(options, frames) == messages);
}

TEST(EncoderTest, LessHistoryCompressesLess) {
  const Messages messages = Synthesize(kSmooth, kFloat64, kElements, 24);
  Options options = OptionsFor(kFloat64);
  const size_t per_message = HistoryBytes(options) / 8;
  double before = 0;
  for (const size_t depth : {0, 1, 2, 4, 8}) {
    options.max_history_bytes = depth * per_message;
    const double ratio = Ratio(options, messages);
    EXPECT_GT(ratio, before) << depth;
    before = ratio;
  }
}

TEST(EncoderTest, MessagesSentRawStillFeedThePredictor) {
  const Messages messages = Synthesize(kSmooth, kFloat64, kElements, 9);
  Encoder encoder = Encoder::Create(OptionsFor(kFloat64)).value();
  Frames frames;
  for (const Message& message : messages) {
    frames.push_back(EncodeOne(encoder, message, /*raw=*/frames.size() < 8));
  }
  EXPECT_EQ(frames[7].size(), MaxFrameBytes(messages[7].size()));
  EXPECT_LT(frames[8].size(), messages[8].size() / 2);
  EXPECT_TRUE(DecodeAll(OptionsFor(kFloat64), frames) == messages);
}

TEST(EncoderTest, ABadCallNamesItsCauseAndChangesNothing) {
  constexpr absl::StatusCode kInvalid = absl::StatusCode::kInvalidArgument;
  Encoder encoder =
      Encoder::Create({.type = kInt32, .max_message_bytes = 40}).value();
  Frame frame(100);
  EXPECT_TRUE(IsRefusal(encoder.Encode(Message(44), frame).status(), kInvalid,
                        "44 bytes exceeds max_message_bytes, 40"));
  EXPECT_TRUE(IsRefusal(encoder.Encode(Message(6), frame).status(), kInvalid,
                        "no whole number of i32"));
  EXPECT_TRUE(IsRefusal(
      encoder.Encode(Message(40), std::span(frame).first(67)).status(),
      kInvalid, "needs 68"));
  EXPECT_TRUE(
      IsRefusal(encoder.Encode(std::span(frame).last(8), frame).status(),
                kInvalid, "overlap"));
  const FrameInfo info = InspectFrame(EncodeOne(encoder, Message(40))).value();
  EXPECT_EQ(info.sequence, 0U);
  EXPECT_TRUE(info.key);
}

TEST(EncoderTest, AMoveTakesTheStreamAlong) {
  Encoder first = Encoder::Create(OptionsFor(kBytes)).value();
  Frame frame = EncodeOne(first, {});
  Encoder second = std::move(first);
  EXPECT_EQ(InspectFrame(EncodeOne(second, {})).value().sequence, 1U);
  // NOLINTNEXTLINE(bugprone-use-after-move): the misuse under test.
  const absl::Status status = first.Encode({}, frame).status();
  EXPECT_TRUE(
      IsRefusal(status, absl::StatusCode::kFailedPrecondition, "moved from"));
}

}  // namespace
}  // namespace pcomm::codec
