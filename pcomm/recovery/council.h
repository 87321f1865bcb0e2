// The council carries the messages of agreement.h, and decides when a member
// counts as gone: if it has failed or left, has dropped out of the agreement,
// or is evicted.
//
// With eviction, a wait goes in slices of a quarter of the limit, and a member
// is evicted after four in a row in which nothing came from it. So a rank that
// was itself stopped for long counts one slice, and then learns that it is the
// one evicted. A leader sends a heartbeat after each slice, since it may be
// waiting for a third rank.

#ifndef PCOMM_RECOVERY_COUNCIL_H_
#define PCOMM_RECOVERY_COUNCIL_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "pcomm/base/envelope.h"
#include "pcomm/base/platform.h"
#include "pcomm/base/rank.h"
#include "pcomm/core/group.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/request.h"
#include "pcomm/progress/deadline.h"

namespace pcomm::recovery_internal {

class Council {
 public:
  // A message has a word for each rank at most, and a few more.
  using Words = std::vector<uint64_t>;
  static constexpr size_t kWordsBesideRanks = 2;

  // This is the talk with one other member, in a group of the two.
  struct Line {
    Rank peer;
    internal::Handle<internal::GroupState> pair;
  };

  // `group` and `deadline` must outlive the council.
  Council(internal::GroupState& group, absl::Duration evict_after,
          const internal::Deadline& deadline);

  int rank() const { return RankIn(&group_); }
  int size() const { return SizeOf(&group_); }

  absl::StatusOr<Line> LineTo(Rank peer);

  // Makes this rank the leader, and returns its lines to the ranks above it.
  absl::StatusOr<std::span<Line>> Lead();

  // Starts the count of silent slices anew. All waits until the next call share
  // it.
  void RestartSilence() { silent_slices_ = 0; }

  // Returns once the peer has the message in its memory, or is gone.
  absl::Status Hand(Line& line, Tag tag, std::span<const uint64_t> words = {});

  // Returns nothing if the peer is gone, and had not sent the message.
  absl::StatusOr<std::optional<Words>> Hear(Line& line, Tag tag);

 private:
  // Returns how the request has ended, or why the agreement cannot go on.
  absl::Status Await(internal::RequestState* request, Line& line);

  void SendHeartbeatsIfDue();

  internal::GroupState& group_;
  const absl::Duration evict_after_;
  const internal::Nanos slice_;
  const internal::Deadline& deadline_;
  std::vector<Line> followers_;
  Words heard_;
  internal::Nanos last_heartbeat_ = {};
  int silent_slices_ = 0;
};

}  // namespace pcomm::recovery_internal

#endif  // PCOMM_RECOVERY_COUNCIL_H_
