#include "pcomm/collective/plan_identity.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "pcomm/collective/args.h"
#include "pcomm/collective/erased.h"

namespace pcomm::collective_internal {
namespace {

// Returns the bit of `nearby_runs` that stands for `run`, or zero if none does.
uint64_t NearbyBit(const PlanChoice& choice, uint64_t run) {
  const uint64_t bit = run - choice.last_run + 32;
  return bit < 64 ? uint64_t{1} << bit : 0;
}

bool HoldsPlanOf(const PlanChoice& holder, const PlanChoice& other) {
  return holder.all_runs == other.all_runs ||
         (holder.nearby_runs & NearbyBit(holder, other.last_run)) != 0;
}

// Two ranks have crossed if each has passed over its match of the other's plan.
bool AreCrossed(const PlanChoice& a, const PlanChoice& b) {
  if (a.last_run == 0 && b.last_run == 0) {
    return a.unused == b.unused && a.unused_before != b.unused_before;
  }
  if (a.last_run == 0 || b.last_run == 0) {
    return a.unused == b.unused && a.all_runs == b.all_runs;
  }
  return a.last_run != b.last_run && HoldsPlanOf(a, b) && HoldsPlanOf(b, a);
}

std::string DescribeChoice(const PlanChoice& choice) {
  if (choice.last_run == 0) {
    return absl::StrCat("rank ", choice.rank, " starts number ",
                        choice.unused_before + 1, " of its ", choice.unused,
                        " plans that have not run yet");
  }
  return absl::StrCat("rank ", choice.rank,
                      " starts the plan that last ran as the group's "
                      "collective number ",
                      choice.last_run);
}

auto WithoutRank(const PlanChoice& choice) {
  return std::tie(choice.last_run, choice.nearby_runs, choice.all_runs,
                  choice.unused, choice.unused_before);
}

}  // namespace

absl::Status PlanChoices::Merge(ConstByteSpan theirs) {
  const PlanChoices known = *this;
  for (; !theirs.empty(); theirs = theirs.subspan(sizeof(PlanChoice))) {
    PlanChoice choice;
    std::memcpy(&choice, theirs.data(), sizeof choice);
    for (const PlanChoice& other :
         std::span(known.choices_).first(known.size_)) {
      if (!AreCrossed(other, choice)) continue;
      return absl::InvalidArgumentError(absl::StrCat(
          "the group's ranks start plans of one shape in different orders: ",
          DescribeChoice(other), ", but ", DescribeChoice(choice),
          "; make and start them in the same order on every rank"));
    }
    Insert(choice);
  }
  return absl::OkStatus();
}

// The choices stay sorted, so that two ranks that merge each other's keep the
// same ones when there is no room for all.
void PlanChoices::Insert(const PlanChoice& choice) {
  size_t at = 0;
  while (at < size_ && WithoutRank(choices_[at]) < WithoutRank(choice)) ++at;
  if (at == kCapacity) return;
  if (at < size_ && WithoutRank(choices_[at]) == WithoutRank(choice)) return;
  size_ = std::min(size_ + 1, kCapacity);
  std::shift_right(choices_.begin() + at, choices_.begin() + size_, 1);
  choices_[at] = choice;
}

PlanRegistry::Entry::Entry(std::shared_ptr<PlanRegistry> registry,
                           const WireArgs& shape)
    : registry_(std::move(registry)) {
  const std::lock_guard lock(registry_->mutex_);
  shape_ = registry_->shapes_.try_emplace(shape).first;
  last_run_ = shape_->second.insert(shape_->second.end(), 0);
}

PlanRegistry::Entry::~Entry() {
  const std::lock_guard lock(registry_->mutex_);
  shape_->second.erase(last_run_);
  if (shape_->second.empty()) registry_->shapes_.erase(shape_);
}

std::optional<PlanChoice> PlanRegistry::Entry::Choose(int rank, uint64_t run) {
  const std::lock_guard lock(registry_->mutex_);
  PlanChoice choice = {.last_run = *last_run_, .rank = rank};
  for (const uint64_t& last_run : shape_->second) {
    if (last_run != 0) {
      choice.nearby_runs |= NearbyBit(choice, last_run);
      choice.all_runs += static_cast<uint32_t>(Scramble(last_run) >> 32);
      continue;
    }
    if (&last_run == &*last_run_) choice.unused_before = choice.unused;
    ++choice.unused;
  }
  *last_run_ = run;
  if (shape_->second.size() == 1) return std::nullopt;
  return choice;
}

}  // namespace pcomm::collective_internal
