#include "pcomm/channel/directory.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/channel/channel_name.h"
#include "pcomm/channel/frames.h"
#include "pcomm/channel/in_ring.h"
#include "pcomm/channel/message_type.h"

namespace pcomm::internal {

absl::Status Directory::Register(const ChannelName& name, Claim& claim) {
  Entry& entry = entries_[name];
  if (entry.claim != nullptr) {
    return absl::AlreadyExistsError(
        "the name is in use; close its receiver, or choose another");
  }
  entry.matched = !entry.waiting.empty();
  if (entry.matched) {
    InRing& ring = *entry.waiting.front().ring;
    PCOMM_RETURN_IF_ERROR(CheckSameType(ring.type(), claim.type()));
    entry.waiting.pop_front();
    claim.OnMatched(ring);
  }
  entry.claim = &claim;
  Tidy(name, entry);
  return absl::OkStatus();
}

void Directory::Withdraw(const ChannelName& name, Ending ending) {
  Entry& entry = entries_.at(name);
  if (!entry.matched) entry.closed.push_back({entry.claim->type(), ending});
  entry.claim = nullptr;
  Tidy(name, entry);
}

std::optional<Ending> Directory::Offer(const ChannelName& name, InRing& ring) {
  Entry& entry = entries_[name];
  refusals_.erase(name);
  std::optional<Ending> ending;
  // A receiver of another type never meets a sender, closed or not.
  for (; !ending && !entry.closed.empty(); entry.closed.pop_front()) {
    if (entry.closed.front().type == ring.type()) {
      ending = entry.closed.front().ending;
    }
  }
  bool waits = !ending;
  if (waits && entry.claim != nullptr && !entry.matched) {
    absl::Status same = CheckSameType(ring.type(), entry.claim->type());
    if (same.ok()) {
      entry.matched = true;
      waits = false;
      entry.claim->OnMatched(ring);
    } else {
      std::exchange(entry.claim, nullptr)->OnMismatched(std::move(same));
    }
  }
  if (waits) entry.waiting.push_back({&ring, ++last_serial_});
  Tidy(name, entry);
  return ending;
}

void Directory::NoteRefusal(const ChannelName& name, absl::Status cause) {
  // A refusal costs its sender nothing, so there may be any number.
  constexpr size_t kMostRefusals = 4096;
  if (refusals_.size() >= kMostRefusals) return;
  refusals_[name] = std::move(cause);
  const auto entry = entries_.find(name);
  if (entry != entries_.end() && entry->second.claim != nullptr) {
    entry->second.claim->OnDoubt();
  }
}

absl::Status Directory::TakeRefusal(const ChannelName& name) {
  auto taken = refusals_.extract(name);
  return taken.empty() ? absl::OkStatus() : std::move(taken.mapped());
}

void Directory::Tidy(const ChannelName& name, Entry& entry) {
  if (entry.listed_as != 0) {
    acceptable_.erase({name.group, name.name, entry.listed_as});
    entry.listed_as = 0;
  }
  if (entry.claim != nullptr) return;
  if (!entry.waiting.empty()) {
    const auto [ring, serial] = entry.waiting.front();
    acceptable_[{name.group, name.name, serial}] = ring;
    entry.listed_as = serial;
  } else if (entry.closed.empty()) {
    entries_.erase(name);
  }
}

std::optional<int> Directory::FindOffer(uint64_t group, std::string_view name,
                                        const MessageType& type) const {
  std::optional<int> oldest;
  for (auto at = acceptable_.lower_bound({group, std::string(name), 0});
       at != acceptable_.end() && std::get<0>(at->first) == group &&
       std::get<1>(at->first) == name;
       ++at) {
    if (at->second->type() == type) return at->second->peer();
    if (!oldest) oldest = at->second->peer();
  }
  return oldest;
}

std::string Directory::SuggestFor(const ChannelName& name) const {
  constexpr size_t kMostToName = 3;
  std::vector<std::string> likely;
  std::vector<std::string> possible;
  for (const auto& [other, entry] : entries_) {
    const bool same_peer = other.peer == name.peer;
    const bool like_name = absl::EqualsIgnoreCase(other.name, name.name);
    if (entry.waiting.empty() || (!same_peer && !like_name)) continue;
    (same_peer && like_name ? likely : possible)
        .push_back(
            absl::StrCat("rank ", other.peer, " opened ", Quoted(other.name),
                         other.group == name.group ? "" : " in another group"));
  }
  std::vector<std::string>& best = likely.empty() ? possible : likely;
  best.resize(std::min(best.size(), kMostToName));
  return absl::StrJoin(best, ", and ");
}

uint64_t Directory::IssueTicket(Reservation reservation) {
  tickets_.emplace(++last_serial_, std::move(reservation));
  return last_serial_;
}

Directory::Reservation* Directory::FindTicket(uint64_t ticket) {
  const auto found = tickets_.find(ticket);
  return found == tickets_.end() ? nullptr : &found->second;
}

void Directory::SignalUnmatched(std::optional<int> peer) {
  for (const auto& [name, entry] : entries_) {
    if (name.peer == peer.value_or(name.peer) && entry.claim != nullptr &&
        !entry.matched) {
      entry.claim->OnDoubt();
    }
  }
  for (const auto& [ticket, reservation] : tickets_) {
    reservation.claim->OnDoubt();
  }
}

void Directory::SignalUnmatchedIn(uint64_t group) {
  for (auto at = entries_.lower_bound({group, "", 0});
       at != entries_.end() && at->first.group == group; ++at) {
    const Entry& entry = at->second;
    if (entry.claim != nullptr && !entry.matched) entry.claim->OnDoubt();
  }
  for (const auto& [ticket, reservation] : tickets_) {
    reservation.claim->OnDoubt();
  }
}

void Directory::Forget(uint64_t group) {
  const ChannelName first = {group, "", 0};
  const ChannelName end = {group + 1, "", 0};
  refusals_.erase(refusals_.lower_bound(first), refusals_.lower_bound(end));
  entries_.erase(entries_.lower_bound(first), entries_.lower_bound(end));
}

std::list<InRing*> Directory::TakeOffers(uint64_t first_group,
                                         uint64_t last_group) {
  std::list<InRing*> rings;
  for (auto next = entries_.lower_bound({first_group, "", 0});
       next != entries_.end() && next->first.group <= last_group;) {
    auto& [name, entry] = *next++;
    for (const WaitingRing& offer : std::exchange(entry.waiting, {})) {
      rings.push_back(offer.ring);
    }
    Tidy(ChannelName(name), entry);
  }
  return rings;
}

}  // namespace pcomm::internal
