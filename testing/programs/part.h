// What one rank has at hand in a scene.

#ifndef PCOMM_TESTING_PROGRAMS_PART_H_
#define PCOMM_TESTING_PROGRAMS_PART_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/pcomm.h"
#include "testing/programs/dice.h"
#include "testing/programs/program.h"
#include "testing/programs/record.h"

namespace pcomm::programs {

using Word = uint64_t;
using Words = std::vector<Word>;

// Names contents that no other message of the program has.
struct Content {
  // As an int it would leave padding, which memcheck sees in a checksum.
  int64_t id;
  size_t count;

  void Fill(std::span<Word> words) const;
  Words words() const;
  absl::Status Check(std::span<const Word> got) const;
};

// A message that is read again just before it is dropped, so that a slot which
// was reused too early shows.
struct Held {
  Message<Word, Content> message;
  Content content;
};

// What lasts from scene to scene.
struct Player {
  Job& job;
  const Program& program;
  Record& record;
  std::vector<Held> keepsakes = {};
};

class Part {
 public:
  // `scratch` has the members of `group`.
  Part(Player& player, size_t scene, Group& group, Group& scratch);

  Player& player() { return player_; }
  Job& job() { return player_.job; }
  size_t scene() const { return scene_; }
  // The cast's.
  Group& group() { return group_; }

  // In a scene of two.
  bool is_first() const { return group_.rank() == players_[0]; }
  Rank peer() const { return players_[is_first() ? 1 : 0]; }

  // Every player must draw alike from the first.
  Dice& shared() { return shared_; }
  Dice& own() { return own_; }
  Rank DrawRank();
  ChannelOptions DrawChannelOptions();

  // Of the players, in their order, with no past.
  absl::StatusOr<Group> FreshGroup() { return scratch_.Subgroup(players_); }
  // The rank in the job of a member of the cast.
  int JobRankOf(Rank member) const;

  Content ContentOf(Rank sender, size_t index, size_t count) const;
  absl::StatusOr<Region<Word>> RegionOf(const Content& content);

  // Now and then lets time pass without a call, or polls.
  void Dawdle();

  // Calls `call` with WaitOptions; now and then first with some that give up.
  template <typename Call>
  auto Patiently(Call call) {
    if (own_.OneIn(4)) {
      auto result = call(ShortWait());
      if (!GaveUp(result)) return result;
    }
    return call(WaitOptions());
  }

  // A sender that is refused finds out only by a later call, and its receiver
  // only by the sender's end.
  template <typename AnySender>
  absl::Status FlushIfNeeded(AnySender& sender) {
    if (player_.program.options.shortages == 0 && !own_.OneIn(3)) return {};
    return Patiently(
        [&](const WaitOptions& wait) { return sender.Flush(wait); });
  }

 private:
  WaitOptions ShortWait();
  static bool GaveUp(const absl::Status& status);
  template <typename T>
  static bool GaveUp(const absl::StatusOr<T>& result) {
    return GaveUp(result.status());
  }

  Player& player_;
  size_t scene_;
  Group& group_;
  Group& scratch_;
  std::span<const Rank> players_;
  Dice shared_;
  Dice own_;
};

std::vector<Rank> RanksBelow(size_t size);

// A departure from the model, unless `holds`.
absl::Status Require(bool holds, std::string_view expectation);

// OK if `status` has that code. Another error is passed on.
absl::Status Expect(const absl::Status& status, absl::StatusCode code);

// Whether another rank's end can explain `status`, so that the scene may go on
// with the others.
inline bool IsAboutAPeer(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsAborted(status);
}

// Drops one of `held`, which must be as it came.
absl::Status DropOne(std::vector<Held>& held, size_t index);

}  // namespace pcomm::programs

#endif  // PCOMM_TESTING_PROGRAMS_PART_H_
