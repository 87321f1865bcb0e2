// A member sends what no messenger would, and its target must refuse that.

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "pcomm/access.h"
#include "pcomm/core/tagged.h"
#include "pcomm/testing/world.h"
#include "pcomm/window/window.h"

namespace pcomm::window_internal {
namespace {

using ::testing::Each;
using ::testing::HasSubstr;

struct Forgery {
  const char* complaint;
  Record record;
  std::vector<int64_t> words = {};  // They follow the record.
};

std::optional<Combiner> FindNoCombiner(uint32_t /*code*/) {
  return std::nullopt;
}

void Send(GroupState& group, const Forgery& forgery, const Deadline& deadline) {
  std::vector<std::byte> batch(sizeof(Record) + 8 * forgery.words.size());
  internal::Cursor cursor(batch.data(), batch.size());
  cursor.Unpack(std::as_bytes(std::span(&forgery.record, 1)));
  cursor.Unpack(std::as_bytes(std::span(forgery.words)));
  const internal::Buffer buffer = {&internal::ElementType::Of<uint8_t>(),
                                   batch.data(), batch.size()};
  EXPECT_TRUE(internal::Send(&group, Rank(0), Stream::kBatchTag, buffer,
                             internal::SendMode::kStandard, deadline)
                  .ok());
}

// Rank 1 sends the forgery, and then needs an answer that comes behind it.
// Returns how that has ended on this rank.
absl::Status Try(const Forgery& forgery) {
  const WaitOptions wait;
  GroupState& world = *internal::StateOf(testing::World());
  std::array<std::byte, 64> memory = {};
  const absl::StatusOr<std::unique_ptr<Window>> opened = Window::Open(
      world, {.address = &memory[16], .size = 32}, FindNoCombiner, wait);
  if (!opened.ok()) return opened.status();
  Window& window = **opened;
  absl::Status status;
  int64_t word = 0;
  // No member breaks the window while the other is still opening it.
  EXPECT_TRUE(Meet(world, wait).ok());
  if (RankIn(&world) == 1) {
    Send(window.group(), forgery, wait);
    status = window.Issue({.action = Action::kGet,
                           .place = {0, sizeof word},
                           .result = Piece::Of(word)},
                          wait);
  }
  status.Update(window.Close(wait));
  EXPECT_THAT(memory, Each(std::byte{0})) << forgery.complaint;
  return status;
}

TEST(ServingTest, AMalformedRecordBreaksTheWindowAndChangesNothing) {
  const Forgery forgeries[] = {
      {"unknown or out of turn", {.kind = static_cast<Record::Kind>(99)}},
      {"unknown or out of turn", {.kind = Record::kUnlock}},
      {"unknown or out of turn", {.kind = Record::kGrant}},
      {"fits no question", {.kind = Record::kAnswer, .size = 8}, {-1}},
      {"a malformed access", {.action = static_cast<Action>(99), .size = 8}},
      {"a malformed access", {.action = Action::kCombine, .size = 8}, {-1}},
      {"a malformed access", {.size = UINT64_MAX}},
      {"cut short", {.size = 16}, {-1}},
      // These layouts have too few runs, too few bytes, and too many bytes.
      {"a malformed layout", {.size = 8, .layout_size = 24}, {2, 0, 8, -1}},
      {"a malformed layout", {.size = 8, .layout_size = 24}, {1, 0, 4, -1}},
      {"a malformed layout",
       {.size = 8, .layout_size = 40},
       {1, 0, 8, INT64_MAX, 0, -1}},
  };
  for (const Forgery& forgery : forgeries) {
    const absl::Status status = Try(forgery);
    EXPECT_EQ(status.code(), absl::StatusCode::kDataLoss) << status;
    EXPECT_THAT(std::string(status.message()), HasSubstr(forgery.complaint));
  }
}

TEST(ServingTest, TheTargetChecksTheRangeForItself) {
  const Forgery forgeries[] = {
      {"before", {.offset = -1, .size = 8}, {-1}},
      {"behind", {.offset = 25, .size = 8}, {-1}},
      {"at the end of memory", {.offset = INT64_MAX, .size = 8}, {-1}},
      {"by a stride", {.size = 8, .layout_size = 40}, {1, 0, 4, 2, -4, -1}},
      {"by an overflow",
       {.size = 8, .layout_size = 40},
       {1, 0, 2, 5, INT64_C(1) << 62, -1}},
  };
  for (const Forgery& forgery : forgeries) {
    EXPECT_EQ(Try(forgery).code(), testing::World().rank() == Rank(1)
                                       ? absl::StatusCode::kOutOfRange
                                       : absl::StatusCode::kOk)
        << forgery.complaint;
  }
}

}  // namespace
}  // namespace pcomm::window_internal
