#include "pcomm/codec/internal/chooser.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <limits>
#include <optional>
#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "pcomm/codec/decoder.h"
#include "pcomm/codec/element_type.h"
#include "pcomm/codec/encoder.h"
#include "pcomm/codec/internal/frame_header.h"
#include "pcomm/codec/testing/streams.h"
#include "pcomm/codec/testing/synthetic.h"

namespace pcomm::codec {
namespace {

using internal::Method;

// `value` takes a step and an index, and is called in the order of the stream.
template <typename T, typename Value>
Messages Tabulate(size_t elements, size_t steps, Value value) {
  Messages messages(steps, Message(elements * sizeof(T)));
  for (size_t step = 0; step < steps; ++step) {
    for (size_t i = 0; i < elements; ++i) {
      const auto element = static_cast<T>(value(step, i));
      std::memcpy(&messages[step][i * sizeof(T)], &element, sizeof(T));
    }
  }
  return messages;
}

double Wave(size_t step, size_t i) {
  return std::sin(static_cast<double>(i) / 90 + static_cast<double>(step) / 9);
}

// An archive's scaled integers: a few thousand values, each far from its twins.
template <typename T>
Messages ScaledIntegers(size_t elements, size_t steps) {
  std::mt19937 random(1);
  return Tabulate<T>(elements, steps, [&](size_t step, size_t i) {
    const auto noise = static_cast<double>(random() % 8);
    return 50000 + std::round(900 * Wave(step, i) + noise) * std::sqrt(3.0);
  });
}

// Checks the round trip, and every prefix, as a stream may end at any message.
void ExpectAutoNearTheBest(ElementType type, const Messages& messages) {
  Options options = {.type = type, .max_message_bytes = messages.back().size()};
  const Frames automatic = EncodeAll(options, messages);
  Decoder decoder = Decoder::Create(options).value();
  for (size_t i = 0; i < messages.size(); ++i) {
    Message decoded(messages[i].size());
    ASSERT_TRUE(decoder.Decode(automatic[i], decoded).ok());
    ASSERT_TRUE(decoded == messages[i]);
  }
  for (const Mode mode : kModes) {
    options.mode = mode;
    const Frames fixed = EncodeAll(options, messages);
    size_t automatic_bytes = 0;
    size_t fixed_bytes = 0;
    for (size_t i = 0; i < messages.size(); ++i) {
      automatic_bytes += automatic[i].size();
      fixed_bytes += fixed[i].size();
      ASSERT_LE(automatic_bytes, fixed_bytes + fixed_bytes / 10)
          << ElementTypeName(type) << " " << ModeName(mode) << " message " << i;
    }
  }
}

TEST(ChooserTest, FindsTheRepeatsOfScaledIntegers) {
  ExpectAutoNearTheBest(ElementType::kFloat64,
                        ScaledIntegers<double>(40'000, 12));
  ExpectAutoNearTheBest(ElementType::kFloat32,
                        ScaledIntegers<float>(40'000, 12));
}

TEST(ChooserTest, FindsRepeatsInAMessageTooLongToTryWhole) {
  ExpectAutoNearTheBest(ElementType::kFloat64,
                        ScaledIntegers<double>(540'001, 2));
}

TEST(ChooserTest, IsNotMisledByAMaskOfNans) {
  for (const size_t drift : {0, 700}) {
    std::mt19937 random(1);
    const auto masked = [&](size_t step, size_t i) {
      return (i + step * drift + 4000) % 5000 < 3000
                 ? std::numeric_limits<double>::quiet_NaN()
                 : Wave(step, i) + static_cast<double>(random()) * 1e-13;
    };
    ExpectAutoNearTheBest(ElementType::kFloat64,
                          Tabulate<double>(20'000, 20, masked));
  }
}

TEST(ChooserTest, FindsTheRepeatsOfDecimalPositions) {
  std::mt19937 random(1);
  std::vector<size_t> thousandths(20'000);
  for (size_t& position : thousandths) position = random() % 3000;
  const auto walk = [&](size_t, size_t i) {
    return static_cast<double>(thousandths[i] += random() % 9) / 1000;
  };
  ExpectAutoNearTheBest(ElementType::kFloat64,
                        Tabulate<double>(thousandths.size(), 20, walk));
}

TEST(ChooserTest, KeepsUpWithEveryModeOnEveryPattern) {
  for (const ElementType type : kElementTypes) {
    for (const Pattern pattern : kPatterns) {
      SCOPED_TRACE(static_cast<int>(pattern));
      ExpectAutoNearTheBest(type, Synthesize(pattern, type, 3000, 20));
    }
  }
}

TEST(ChooserTest, IsNotMisledByTheFirstMessages) {
  for (const size_t bytes : {8, 160'000}) {
    Messages messages = ScaledIntegers<double>(20'000, 12);
    messages[0] = messages[1] = Message(bytes);
    messages[1][0] = std::byte{1};
    ExpectAutoNearTheBest(ElementType::kFloat64, messages);
  }
}

TEST(ChooserTest, NoticesRepeatsThatSetInAmongRandomBytes) {
  std::mt19937_64 random(1);
  std::vector<size_t> row(1500);
  const auto rows = [&](size_t step, size_t i) {
    if (step < 200 || i < row.size()) row[i % row.size()] = random();
    return row[i % row.size()];
  };
  ExpectAutoNearTheBest(ElementType::kInt64, Tabulate<size_t>(6000, 240, rows));
}

// Stands in for the methods, so that a test can set their results and count
// their work.
class ScriptedStream {
 public:
  explicit ScriptedStream(size_t message_bytes)
      : message_bytes_(message_bytes) {}

  // `winner` leaves `percent` of the message, and every other method 90%.
  Method Send(Method winner, size_t percent) {
    Method written = Method::kRaw;
    const auto coder = [&](Method method, size_t offset, size_t bytes) {
      EXPECT_LE(offset + bytes, message_bytes_);
      written = bytes == message_bytes_ ? method : Method::kRaw;
      if (method != Method::kPredict) library_bytes_ += bytes;
      return std::optional(bytes * (method == winner ? percent : 90) / 100);
    };
    const size_t past = std::min(sent_++, kDepth);
    const Method chosen =
        chooser_.Choose(message_bytes_, past, coder).value().method;
    EXPECT_EQ(chosen, written);
    return chosen;
  }

  size_t library_bytes() const { return library_bytes_; }

 private:
  static constexpr size_t kDepth = 8;
  internal::Chooser chooser_{ElementType::kFloat64, kDepth};
  size_t message_bytes_;
  size_t sent_ = 0;
  size_t library_bytes_ = 0;
};

TEST(ChooserTest, FindsAnyMethodThatQuietlyBecomesTheBest) {
  for (const Method method :
       {Method::kLz4, Method::kZstd, Method::kShuffleLz4, Method::kShuffleZstd,
        Method::kDeltaLz4, Method::kDeltaZstd}) {
    ScriptedStream stream(10'000);
    for (int i = 0; i < 20; ++i) stream.Send(Method::kPredict, 85);
    for (int i = 0; i < 512; ++i) stream.Send(method, 30);
    EXPECT_EQ(stream.Send(method, 30), method);
  }
}

TEST(ChooserTest, ACloseRivalSoonGetsARematch) {
  ScriptedStream stream(10'000);
  for (int i = 0; i < 4; ++i) stream.Send(Method::kPredict, 85);
  for (int i = 0; i < 4; ++i) stream.Send(Method::kZstd, 60);
  EXPECT_EQ(stream.Send(Method::kZstd, 60), Method::kZstd);
}

TEST(ChooserTest, SteadyDataCostsFewTrialsAndRestlessDataNotMany) {
  constexpr size_t kBytes = 10'000;
  constexpr size_t kMessages = 4096;
  ScriptedStream steady(kBytes);
  ScriptedStream restless(kBytes);
  for (size_t i = 0; i < kMessages; ++i) {
    steady.Send(Method::kPredict, 50);
    restless.Send(Method::kPredict, i / 16 % 2 == 0 ? 20 : 50);
  }
  EXPECT_LT(steady.library_bytes(), kMessages * kBytes / 64);
  EXPECT_LT(restless.library_bytes(), kMessages * kBytes / 8);
}

TEST(ChooserTest, ATrialReadsLittleOfAHugeMessage) {
  ScriptedStream stream(1 << 30);
  for (int i = 0; i < 2; ++i) stream.Send(Method::kPredict, 50);
  EXPECT_LE(stream.library_bytes(), size_t{6} * (4 << 20));
}

}  // namespace
}  // namespace pcomm::codec
