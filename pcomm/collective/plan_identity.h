// Finds out whether ranks have crossed two plans of the same shape.
//
// Planning is local, so plans have no common names. Ranks know them by their
// history instead: a plan that has run is known by the number of its last run
// among the group's collectives, and one that has not by the order of planning.
//
//   rank 0 holds {run 7, run 8} and starts run 7  --+
//   rank 1 makes the blocking call                  +--> 0 and 2 have crossed
//   rank 2 holds {run 7, run 8} and starts run 8  --+
//
// A rank that could have started another plan states a PlanChoice. The argument
// check passes every choice on to every rank, also through ranks that state
// none. collective_plan.h gives the rule as users see it.

#ifndef PCOMM_COLLECTIVE_PLAN_IDENTITY_H_
#define PCOMM_COLLECTIVE_PLAN_IDENTITY_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include "absl/status/status.h"
#include "pcomm/collective/args.h"
#include "pcomm/collective/erased.h"

namespace pcomm::collective_internal {

// Says which of its plans of one shape a rank starts, and which others it has.
struct PlanChoice {
  // This is the number of the plan's last run, or zero if it has never run.
  uint64_t last_run = 0;
  // Bit n is set if the rank holds a plan whose last run was last_run - 32 + n.
  uint64_t nearby_runs = 0;
  // This is a checksum over the last runs of all the plans.
  uint32_t all_runs = 0;
  // The rank holds `unused` plans that have never run. If the started plan is
  // one of them, `unused_before` of them were made before it.
  uint32_t unused = 0;
  uint32_t unused_before = 0;
  int32_t rank = 0;
};

// Holds the different choices that a rank has heard of during one collective.
class PlanChoices {
 public:
  // Ranks with equal plans make equal choices, so only a group whose ranks hold
  // their plans in more ways than this has choices that are not compared.
  static constexpr size_t kCapacity = 8;
  static constexpr size_t kMostBytes = kCapacity * sizeof(PlanChoice);

  void Reset(const std::optional<PlanChoice>& own = std::nullopt) {
    size_ = 0;
    if (own.has_value()) choices_[size_++] = *own;
  }

  size_t size() const { return size_; }
  ConstByteSpan bytes() const {
    return std::as_bytes(std::span(choices_).first(size_));
  }

  // Adds the bytes() of another rank. Returns InvalidArgument if two ranks have
  // crossed their plans.
  absl::Status Merge(ConstByteSpan theirs);

 private:
  void Insert(const PlanChoice& choice);

  size_t size_ = 0;
  std::array<PlanChoice, kCapacity> choices_;
};

// Lists the plans that a rank holds in one group. It is thread-safe, because
// any thread may make or drop a plan.
class PlanRegistry {
 public:
  class Entry;

 private:
  // Each shape has the last runs of its plans, in the order of planning.
  using Shapes = std::map<WireArgs, std::list<uint64_t>>;

  std::mutex mutex_;
  Shapes shapes_;
};

// Keeps one plan listed for as long as it lives.
class PlanRegistry::Entry {
 public:
  Entry(std::shared_ptr<PlanRegistry> registry, const WireArgs& shape);
  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;
  ~Entry();

  // Records that `rank` starts the plan as the group's collective number `run`.
  // Returns nothing if the rank has no other plan of that shape.
  std::optional<PlanChoice> Choose(int rank, uint64_t run);

 private:
  const std::shared_ptr<PlanRegistry> registry_;
  Shapes::iterator shape_;
  std::list<uint64_t>::iterator last_run_;
};

}  // namespace pcomm::collective_internal

#endif  // PCOMM_COLLECTIVE_PLAN_IDENTITY_H_
