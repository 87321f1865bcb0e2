#include "pcomm/codec/decoder.h"

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "gtest/gtest.h"
#include "pcomm/codec/encoder.h"
#include "pcomm/codec/testing/refusal.h"
#include "pcomm/codec/testing/streams.h"
#include "pcomm/codec/testing/synthetic.h"

namespace pcomm::codec {
namespace {

using enum absl::StatusCode;

constexpr size_t kOddCount = 203;
constexpr Options kOptions = {.type = ElementType::kFloat64,
                              .mode = Mode::kPredict,
                              .max_message_bytes = kOddCount * sizeof(double)};

// A stream of 12 frames, and a decoder that has read the first 4.
class DecoderTest : public testing::Test {
 protected:
  void SetUp() override {
    for (size_t i = 0; i < 4; ++i) ASSERT_TRUE(Decodes(i));
  }

  bool Decodes(size_t i) {
    return DecodeOne(decoder_, frames_[i]).value_or(Message()) == messages_[i];
  }

  // Also checks that the refusal has left the decoder as it was.
  void ExpectRefusal(const Frame& frame, absl::StatusCode code,
                     std::string_view words) {
    EXPECT_TRUE(IsRefusal(DecodeOne(decoder_, frame).status(), code, words));
    EXPECT_TRUE(Decodes(4));
  }

  Messages messages_ =
      Synthesize(Pattern::kSmooth, kOptions.type, kOddCount, 12);
  Frames frames_ = EncodeAll(kOptions, messages_);
  Decoder decoder_ = Decoder::Create(kOptions).value();
};

TEST_F(DecoderTest, RefusesAFrameAfterALoss) {
  ExpectRefusal(frames_[5], kDataLoss, "lost; expected frame 4");
}

TEST_F(DecoderTest, RefusesARepeatedFrame) {
  ExpectRefusal(frames_[3], kAlreadyExists, "frame 3: repeated");
}

TEST_F(DecoderTest, RefusesARepeatedKeyFrame) {
  ExpectRefusal(frames_[0], kAlreadyExists, "frame 0: repeated");
}

TEST_F(DecoderTest, RefusesAnotherStreamsId) {
  Options other = kOptions;
  other.stream_id = 7;
  ExpectRefusal(EncodeAll(other, messages_)[4], kFailedPrecondition,
                "stream 7");
}

TEST_F(DecoderTest, RefusesAnotherType) {
  Options other = kOptions;
  other.type = ElementType::kInt64;
  ExpectRefusal(EncodeAll(other, messages_)[4], kFailedPrecondition,
                "holds i64");
}

TEST_F(DecoderTest, RefusesEvenARawFrameFromALookalikeStream) {
  const Messages other =
      Synthesize(Pattern::kRandom, kOptions.type, kOddCount, 5);
  ExpectRefusal(EncodeAll(kOptions, other)[4], kDataLoss, "another stream");
}

TEST_F(DecoderTest, RefusesWhatIsNoFrame) {
  ExpectRefusal(messages_[4], kDataLoss, "not a pcomm codec frame");
}

TEST_F(DecoderTest, RefusesALaterFormatVersion) {
  Frame frame = frames_[4];
  frame[2] = std::byte{2};
  ExpectRefusal(frame, kUnimplemented, "version 2");
}

TEST_F(DecoderTest, RefusesAHugeClaimFromTheHeaderAlone) {
  Frame frame = frames_[4];
  frame.resize(kFrameHeaderBytes);
  const auto claim = [&](uint32_t bytes) {
    std::memcpy(&frame[16], &bytes, sizeof(bytes));
  };
  claim(0xFFFFFFF8);
  EXPECT_TRUE(IsRefusal(InspectFrame(frame).status(), kDataLoss, "4294967288"));
  claim(1 << 30);
  ExpectRefusal(frame, kResourceExhausted, "claims a message of 1073741824");
}

TEST_F(DecoderTest, RefusesAFrameOfAnyOtherLength) {
  for (size_t size = 0; size < frames_[4].size() + 9; ++size) {
    if (size == frames_[4].size()) continue;
    Frame frame = frames_[4];
    frame.resize(size);
    ASSERT_EQ(DecodeOne(decoder_, frame).status().code(), kDataLoss) << size;
  }
  EXPECT_TRUE(Decodes(4));
}

TEST_F(DecoderTest, RefusesAShortOrOverlappingBuffer) {
  Message buffer(kOptions.max_message_bytes - 1);
  EXPECT_TRUE(IsRefusal(decoder_.Decode(frames_[4], buffer).status(),
                        kInvalidArgument, "the buffer has 1623"));
  buffer = frames_[4];
  buffer.resize(kOptions.max_message_bytes);
  EXPECT_TRUE(IsRefusal(
      decoder_.Decode(std::span(buffer).first(frames_[4].size()), buffer)
          .status(),
      kInvalidArgument, "overlaps"));
  EXPECT_TRUE(Decodes(4));
}

TEST_F(DecoderTest, SaysWhenItKeepsTooLittleHistory) {
  Options options = kOptions;
  options.max_history_bytes = HistoryBytes(kOptions) / 8;
  decoder_ = Decoder::Create(options).value();
  ASSERT_TRUE(Decodes(0) && Decodes(1));
  EXPECT_TRUE(IsRefusal(DecodeOne(decoder_, frames_[2]).status(),
                        kResourceExhausted, "needs 2 earlier messages"));
}

TEST_F(DecoderTest, JoinsOrResumesAtAKeyFrame) {
  Encoder encoder = Encoder::Create(kOptions).value();
  for (size_t i = 0; i < frames_.size(); ++i) {
    if (i == 7) encoder.RequestKeyFrame();
    frames_[i] = EncodeOne(encoder, messages_[i]);
  }
  for (size_t i = 7; i < frames_.size(); ++i) EXPECT_TRUE(Decodes(i));

  decoder_ = Decoder::Create(kOptions).value();
  EXPECT_TRUE(IsRefusal(DecodeOne(decoder_, frames_[6]).status(),
                        kFailedPrecondition, "must start at a key frame"));
  for (size_t i = 7; i < frames_.size(); ++i) EXPECT_TRUE(Decodes(i));
}

TEST_F(DecoderTest, AMoveTakesTheStreamAlong) {
  Decoder other = std::move(decoder_);
  EXPECT_TRUE(IsRefusal(DecodeOne(decoder_, frames_[4]).status(),
                        kFailedPrecondition, "moved from"));
  EXPECT_TRUE(DecodeOne(other, frames_[4]).ok());
}

TEST(DamageTest, EveryFlippedBitIsAnErrorInEveryMode) {
  for (const auto& [type, pattern] :
       {std::pair(ElementType::kFloat64, Pattern::kSmooth),
        std::pair(ElementType::kInt16, Pattern::kTiled)}) {
    const Messages messages = Synthesize(pattern, type, 75, 4);
    for (const Mode mode : kModes) {
      const Options options = {
          .type = type, .mode = mode, .max_message_bytes = 1024};
      Decoder decoder = Decoder::Create(options).value();
      for (Frame& frame : EncodeAll(options, messages)) {
        for (size_t bit = 0; bit < 8 * frame.size(); ++bit) {
          frame[bit / 8] ^= std::byte{1} << bit % 8;
          ASSERT_FALSE(DecodeOne(decoder, frame).ok())
              << ModeName(mode) << " bit " << bit;
          frame[bit / 8] ^= std::byte{1} << bit % 8;
        }
        ASSERT_TRUE(DecodeOne(decoder, frame).ok());
      }
    }
  }
}

}  // namespace
}  // namespace pcomm::codec
