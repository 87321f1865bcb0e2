// Moves a pattern's cells through channels: one message to each peer and one
// from each, however many borders and fields there are.

#ifndef PCOMM_HALO_EXCHANGE_H_
#define PCOMM_HALO_EXCHANGE_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "pcomm/collective/erased.h"
#include "pcomm/collective/team.h"
#include "pcomm/engine/countdown.h"
#include "pcomm/halo/erased_halo.h"
#include "pcomm/halo/pattern.h"
#include "pcomm/receiver.h"
#include "pcomm/sender.h"

namespace pcomm::collective_internal {

// What the ranks of one exchange must agree on, beyond their pattern.
struct HaloHeader {
  uint64_t fields;
  Direction direction;

  bool operator==(const HaloHeader&) const = default;
};

class HaloExchange {
 public:
  // Each member's n-th exchange of a team is the same. `type` must outlive it.
  // Without a name, it gets a number.
  HaloExchange(std::shared_ptr<Team> team, const ElementSignature& type,
               std::string_view name);

  Team& team() const { return *team_; }
  const ElementSignature& type() const { return type_; }
  const std::string& name() const { return name_; }

  // FailedPrecondition between Start and Finish.
  absl::Status CheckIdle() const;

  // Takes a pattern that the ranks agree on. Channels stay open.
  void Adopt(Pattern pattern);

  absl::Status Start(Direction direction, ErasedFields fields, Countdown& wait);
  absl::Status Finish(ErasedFields fields, const Reducer* reducer,
                      Countdown& wait);

 private:
  // Opened by the first Start that needs them, which knows the size.
  struct Channels {
    std::optional<Sender<std::byte, HaloHeader>> out;
    std::optional<Receiver<std::byte, HaloHeader>> in;
    bool needs_flush = true;
  };
  struct Peer {
    Rank rank;
    Border border;
    Channels* channels;
  };

  absl::Status CheckFields(ErasedFields fields) const;
  absl::Status MakeRoom(Peer& peer, size_t size, Countdown& wait);
  absl::Status SendAll(ErasedFields fields, Countdown& wait);
  absl::Status ReceiveAll(ErasedFields fields, const Reducer* reducer,
                          Countdown& wait);
  absl::Status CheckMessage(const Peer& peer, HaloHeader theirs, size_t size,
                            size_t expected) const;

  std::shared_ptr<Team> team_;
  const ElementSignature& type_;
  const std::string name_;
  std::map<int, Channels> channels_;
  std::vector<Peer> peers_;  // In the order of their ranks.
  size_t field_size_ = 0;
  bool fields_may_be_longer_ = false;
  std::optional<HaloHeader> started_;
};

}  // namespace pcomm::collective_internal

#endif  // PCOMM_HALO_EXCHANGE_H_
