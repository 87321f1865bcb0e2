#include "testing/programs/busy_channels.h"

#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "pcomm/ring/gate.h"

namespace pcomm::programs {
namespace {

absl::StatusOr<Rank> PartnerOf(Group& group, Rank hub) {
  PCOMM_ASSIGN_OR_RETURN(const auto home, group.HostOf(hub));
  for (const Rank rank : RanksBelow(group.size())) {
    PCOMM_ASSIGN_OR_RETURN(const auto host, group.HostOf(rank));
    if (rank != hub && host == home) return rank;
  }
  return Rank((hub.value() + 1) % group.size());
}

absl::Status ReceiveAndCheck(Receiver<Word>& in, const Content& content) {
  PCOMM_ASSIGN_OR_RETURN(const Message<Word> message, in.Receive());
  return content.Check(message.span());
}

}  // namespace

BusyChannels::BusyChannels(Part& part, Rank hub)
    : part_(part),
      hub_(hub),
      channels_(internal::ThreadRecord::kListSize +
                part.shared().Between(1, 8)),
      answer_every_(part.shared().Between(8, 40)),
      capacity_(part.shared().Between(1, 24)) {}

absl::StatusOr<BusyChannels> BusyChannels::Open(Part& part, Rank hub) {
  Group& group = part.group();
  BusyChannels busy(part, hub);
  const ChannelOptions options = {
      busy.capacity_, static_cast<int>(part.shared().Between(1, 3))};
  PCOMM_ASSIGN_OR_RETURN(const Rank partner, PartnerOf(group, hub));
  const bool is_hub = group.rank() == hub;
  if (!is_hub && group.rank() != partner) return busy;
  const Rank peer = is_hub ? partner : hub;
  // The last channel carries the answers.
  for (size_t index = 0; index <= busy.channels_; ++index) {
    const std::string name = absl::StrCat("busy ", index);
    if (is_hub == (index < busy.channels_)) {
      PCOMM_ASSIGN_OR_RETURN(auto out,
                             group.OpenSender<Word>(peer, name, options));
      busy.senders_.push_back(std::move(out));
    } else {
      PCOMM_ASSIGN_OR_RETURN(auto in, group.OpenReceiver<Word>(peer, name));
      busy.receivers_.push_back(std::move(in));
    }
  }
  return busy;
}

absl::Status BusyChannels::PlayRound() {
  if (senders_.empty()) return absl::OkStatus();
  const bool is_hub = part_.group().rank() == hub_;
  for (size_t index = 0; index < channels_; ++index) {
    const Content content = part_.ContentOf(hub_, ++messages_, capacity_);
    PCOMM_RETURN_IF_ERROR(is_hub ? senders_[index].Send(content.words())
                                 : ReceiveAndCheck(receivers_[index], content));
    // The last message of a round is always answered.
    if ((channels_ - 1 - index) % answer_every_ != 0) continue;
    PCOMM_RETURN_IF_ERROR(is_hub ? ReceiveAndCheck(receivers_[0], content)
                                 : senders_[0].Send(content.words()));
  }
  return absl::OkStatus();
}

}  // namespace pcomm::programs
