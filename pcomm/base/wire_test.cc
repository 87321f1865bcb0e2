#include "pcomm/base/wire.h"

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>
#include <variant>

#include "gtest/gtest.h"

namespace pcomm::internal {
namespace {

enum class Colour : uint8_t { kRed, kBlue };

struct Sample {
  int16_t number = 0;
  std::string text;
  std::variant<uint32_t, Colour> choice;

  bool operator==(const Sample&) const = default;
  static auto Fields(auto& s) { return std::tie(s.number, s.text, s.choice); }
};

constexpr std::string_view kSampleBytes("\xfe\xff\2\0\0\0hi\1\1", 10);

TEST(WireTest, FieldsAreLittleEndianWithNoPadding) {
  const Sample sample = {-2, "hi", Colour::kBlue};
  EXPECT_EQ(ToWire(sample), kSampleBytes);
  EXPECT_TRUE(FromWire<Sample>(kSampleBytes) == sample);
}

TEST(WireTest, InputThatIsCutShortOrTooLongIsRefused) {
  for (size_t size = 0; size < kSampleBytes.size(); ++size) {
    EXPECT_FALSE(FromWire<Sample>(kSampleBytes.substr(0, size))) << size;
  }
  EXPECT_FALSE(FromWire<Sample>(std::string(kSampleBytes) + "x"));
}

TEST(WireTest, AnUnknownAlternativeOrAnImpossibleLengthIsRefused) {
  std::string bytes(kSampleBytes);
  bytes[8] = 2;
  EXPECT_FALSE(FromWire<Sample>(bytes));
  EXPECT_FALSE(FromWire<std::string>("\xff\xff\xff\xff text"));
}

TEST(WireTest, AViewPointsIntoTheInput) {
  const std::string bytes = ToWire(std::string_view("text"));
  EXPECT_TRUE(FromWire<std::string_view>(bytes).value().data() == &bytes[4]);
}

}  // namespace
}  // namespace pcomm::internal
