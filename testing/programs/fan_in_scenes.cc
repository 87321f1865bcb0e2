// All members send to one, the hub, which takes their messages as they come.

#include <algorithm>
#include <atomic>
#include <deque>
#include <functional>
#include <optional>
#include <span>
#include <stop_token>
#include <utility>
#include <vector>

#include "testing/programs/scenes.h"

namespace pcomm::programs {
namespace {

constexpr char kInflow[] = "inflow";
constexpr Tag kFlow(0);
constexpr Tag kSignal(1);
constexpr Tag kNeverSent(2);

// One sender, as the hub sees it.
struct Spoke {
  absl::Status Take(std::span<const Word> words) {
    PCOMM_RETURN_IF_ERROR(
        Require(!complete(), "no more messages come than were sent"));
    PCOMM_RETURN_IF_ERROR(contents[taken].Check(words));
    ++taken;
    return absl::OkStatus();
  }
  bool complete() const { return taken == contents.size(); }
  // How its channel ended.
  absl::Status End(const absl::Status& status) const {
    if (!absl::IsOutOfRange(status)) return status;
    return Require(complete(), "a clean end follows all messages");
  }

  std::vector<Content> contents;
  std::atomic<size_t> taken = 0;
  std::atomic<bool> lost = false;
  absl::Status handled;  // The first error that its handler met.
};

class FanIn {
 public:
  FanIn(Part& part, Group group)
      : part_(part),
        group_(std::move(group)),
        hub_(part.DrawRank()),
        spokes_(group_.size()) {
    Dice& dice = part.shared();
    for (const Rank rank : RanksBelow(group_.size())) {
      if (rank == hub_) continue;
      senders_.push_back(rank);
      for (size_t left = dice.Below(5); left > 0; --left) {
        SpokeOf(rank).contents.push_back(
            part.ContentOf(rank, left, dice.Length()));
      }
    }
  }

  absl::Status PlayWithChannels() {
    PCOMM_RETURN_IF_ERROR(Greet());
    if (group_.rank() != hub_) return SendOnAChannel();
    PCOMM_ASSIGN_OR_RETURN(auto receivers, OpenReceivers());
    const auto take = std::array{&FanIn::TakeFromASet, &FanIn::TakeFromAQueue,
                                 &FanIn::HaveDelivered}[part_.own().Below(3)];
    PCOMM_RETURN_IF_ERROR(std::invoke(take, this, receivers));
    return Conclude();
  }

  absl::Status PlayWithTags(bool to_handler) {
    PCOMM_RETURN_IF_ERROR(Greet());
    if (group_.rank() != hub_) return SendTagged(to_handler);
    PCOMM_RETURN_IF_ERROR(to_handler ? Handle() : TakeFromAnyRank());
    return Conclude();
  }

 private:
  using Receivers = std::vector<Receiver<Word>>;

  Spoke& SpokeOf(Rank rank) { return spokes_[rank.value()]; }
  bool AllAreSettled() const {
    return std::ranges::all_of(spokes_, [](const Spoke& spoke) {
      return spoke.lost || spoke.complete();
    });
  }

  // Keeps an error that concerns only one sender for the end.
  absl::Status Tolerate(const absl::Status& status) {
    if (!IsAboutAPeer(status)) return status;
    tolerated_.Update(status);
    return absl::OkStatus();
  }
  absl::Status Conclude() {
    for (const Spoke& spoke : spokes_) {
      PCOMM_RETURN_IF_ERROR(Tolerate(spoke.handled));
    }
    PCOMM_RETURN_IF_ERROR(tolerated_);
    return Require(AllAreSettled(), "every message arrives");
  }

  // A wait for any rank hears only of deaths that a link has seen.
  absl::Status Greet() {
    return group_.rank() == hub_ ? AwaitSignals({})
                                 : Send(group_, hub_, kSignal, Words());
  }
  absl::Status AwaitSignals(const WaitOptions& wait) {
    for (const Rank rank : senders_) {
      const auto signal = Receive<Word>(group_, rank, kSignal, wait);
      if (!signal.ok()) SpokeOf(rank).lost = true;
      PCOMM_RETURN_IF_ERROR(Tolerate(signal.status()));
    }
    return absl::OkStatus();
  }

  // Runs handlers until one of them requests the stop.
  absl::Status AwaitStop() {
    return Expect(
        Receive<Word>(group_, hub_, kNeverSent, {.stop = stop_.get_token()})
            .status(),
        absl::StatusCode::kCancelled);
  }
  HandlerOptions DrawHandlerOptions() {
    return {.immediate = part_.player().program.options.progress_thread &&
                         part_.own().OneIn(2)};
  }

  absl::Status SendOnAChannel() {
    const std::vector<Content>& contents = SpokeOf(group_.rank()).contents;
    ChannelOptions options = {0, static_cast<int>(part_.own().Between(1, 3))};
    for (const Content& content : contents) {
      options.capacity = std::max(options.capacity, content.count);
    }
    PCOMM_ASSIGN_OR_RETURN(auto out,
                           group_.OpenSender<Word>(hub_, kInflow, options));
    for (const Content& content : contents) {
      part_.Dawdle();
      PCOMM_RETURN_IF_ERROR(out.Send(content.words()));
    }
    PCOMM_RETURN_IF_ERROR(part_.FlushIfNeeded(out));
    return std::move(out).Close();
  }

  absl::Status SendTagged(bool to_handler) {
    for (const Content& content : SpokeOf(group_.rank()).contents) {
      part_.Dawdle();
      PCOMM_RETURN_IF_ERROR(
          to_handler ? SendToHandler(group_, hub_, kInflow, content.words())
                     : Send(group_, hub_, kFlow, content.words()));
    }
    return to_handler ? Send(group_, hub_, kSignal, Words()) : absl::OkStatus();
  }

  // Accepts some, and opens the others by name.
  absl::StatusOr<Receivers> OpenReceivers() {
    Receivers receivers;
    std::vector<Rank> missing = senders_;
    while (!missing.empty() && tolerated_.ok() && !part_.own().OneIn(4)) {
      auto tried = group_.TryAccept<Word>(kInflow);
      absl::StatusOr<Receiver<Word>> in = absl::UnknownError("");
      if (!tried.ok()) {
        in = tried.status();
      } else if (tried->has_value()) {
        in = **std::move(tried);
      } else {
        in = group_.Accept<Word>(kInflow);
      }
      PCOMM_RETURN_IF_ERROR(Tolerate(in.status()));
      if (!in.ok()) break;
      PCOMM_RETURN_IF_ERROR(Require(std::erase(missing, in->peer()) == 1,
                                    "each channel is accepted once"));
      receivers.push_back(*std::move(in));
    }
    for (const Rank rank : missing) {
      PCOMM_ASSIGN_OR_RETURN(auto in, group_.OpenReceiver<Word>(rank, kInflow));
      receivers.push_back(std::move(in));
    }
    return receivers;
  }

  absl::Status TakeFromASet(Receivers& receivers) {
    WaitSet set;
    for (size_t i = 0; i < receivers.size(); ++i) {
      PCOMM_RETURN_IF_ERROR(set.Add(receivers[i], i));
    }
    for (size_t open = receivers.size(); open > 0;) {
      PCOMM_ASSIGN_OR_RETURN(std::optional<size_t> key, set.TryWait());
      if (!key) {
        PCOMM_ASSIGN_OR_RETURN(key, set.Wait());
      }
      Receiver<Word>& in = receivers[*key];
      const auto message = in.Receive({.timeout = absl::ZeroDuration()});
      PCOMM_RETURN_IF_ERROR(part_.job().Poll());
      Spoke& spoke = SpokeOf(*in.peer());
      PCOMM_RETURN_IF_ERROR(Tolerate(message.ok()
                                         ? spoke.Take(message->span())
                                         : spoke.End(message.status())));
      if (message.ok()) continue;
      PCOMM_RETURN_IF_ERROR(set.Remove(in));
      --open;
    }
    return absl::OkStatus();
  }

  absl::Status TakeFromAQueue(Receivers& receivers) {
    PCOMM_ASSIGN_OR_RETURN(auto queue, NodeQueue<Word>::Create(group_));
    for (Receiver<Word>& in : receivers) {
      PCOMM_RETURN_IF_ERROR(queue.Add(std::move(in)));
    }
    while (true) {
      const auto item = part_.Patiently(
          [&](const WaitOptions& wait) { return queue.Receive(wait); });
      if (absl::IsOutOfRange(item.status())) return absl::OkStatus();
      PCOMM_RETURN_IF_ERROR(
          item.ok() ? SpokeOf(item->source).Take(item->message.span())
                    : Tolerate(item.status()));
    }
  }

  absl::Status HaveDelivered(Receivers& receivers) {
    std::atomic<size_t> open = receivers.size();
    std::vector<Handler> handlers;
    for (Receiver<Word>& in : receivers) {
      Spoke& spoke = SpokeOf(*in.peer());
      const auto deliver = [&](const absl::StatusOr<Message<Word>>& message) {
        spoke.handled.Update(message.ok() ? spoke.Take(message->span())
                                          : spoke.End(message.status()));
        if (!message.ok() && --open == 0) stop_.request_stop();
      };
      PCOMM_ASSIGN_OR_RETURN(Handler handler, DeliverTo(std::move(in), deliver,
                                                        DrawHandlerOptions()));
      handlers.push_back(std::move(handler));
    }
    return AwaitStop();
  }

  // After an error of a wait for any rank.
  absl::Status FindTheLost(const absl::Status& status) {
    PCOMM_RETURN_IF_ERROR(Tolerate(status));
    for (const Rank rank : senders_) {
      const auto probe = TryProbe(group_, rank, kNeverSent);
      if (!probe.ok()) SpokeOf(rank).lost = true;
      PCOMM_RETURN_IF_ERROR(Tolerate(probe.status()));
    }
    return absl::OkStatus();
  }
  absl::Status TakeUnlessLost(Rank source, std::span<const Word> words) {
    Spoke& spoke = SpokeOf(source);
    return spoke.lost ? absl::OkStatus() : spoke.Take(words);
  }

  absl::Status TakeFromAnyRank() {
    const bool queued = part_.own().OneIn(2);
    PCOMM_ASSIGN_OR_RETURN(auto queue, NodeQueue<Word>::Create(group_));
    if (queued) PCOMM_RETURN_IF_ERROR(queue.Add(group_, kAnyRank, kFlow));
    while (!AllAreSettled()) {
      absl::Status status;
      if (queued) {
        const auto item = queue.Receive();
        status = item.ok() ? TakeUnlessLost(item->source, item->message.span())
                           : item.status();
      } else {
        const auto in = Receive<Word>(group_, kAnyRank, kFlow);
        status = in.ok() ? TakeUnlessLost(in->header().source, in->span())
                         : in.status();
      }
      if (!status.ok()) PCOMM_RETURN_IF_ERROR(FindTheLost(status));
    }
    return absl::OkStatus();
  }

  absl::Status Handle() {
    std::atomic<bool> all_have_sent = false;
    absl::Status& handled = SpokeOf(hub_).handled;
    const auto handle = [&](const absl::StatusOr<Message<Word, Envelope>>& in) {
      const absl::Status status =
          in.ok() ? SpokeOf(in->header().source).Take(in->span()) : in.status();
      const bool is_fatal = !status.ok() && !IsAboutAPeer(status);
      if (is_fatal) handled = status;
      if (is_fatal || (all_have_sent && AllAreSettled())) stop_.request_stop();
    };
    PCOMM_ASSIGN_OR_RETURN(
        const Handler handler,
        RegisterHandler<Word>(group_, kInflow, handle, DrawHandlerOptions()));
    const absl::Status signals = AwaitSignals({.stop = stop_.get_token()});
    if (!absl::IsCancelled(signals)) PCOMM_RETURN_IF_ERROR(signals);
    all_have_sent = true;
    return AllAreSettled() ? absl::OkStatus() : AwaitStop();
  }

  Part& part_;
  Group group_;
  Rank hub_;
  std::vector<Rank> senders_;
  std::deque<Spoke> spokes_;  // By rank. The hub's is empty.
  absl::Status tolerated_;
  std::stop_source stop_;
};

}  // namespace

absl::Status PlayChannelFanIn(Part& part) {
  PCOMM_ASSIGN_OR_RETURN(Group group, part.FreshGroup());
  return FanIn(part, std::move(group)).PlayWithChannels();
}

absl::Status PlayTaggedFanIn(Part& part) {
  const bool to_handler = part.shared().OneIn(3);
  PCOMM_ASSIGN_OR_RETURN(Group group, part.FreshGroup());
  return FanIn(part, std::move(group)).PlayWithTags(to_handler);
}

}  // namespace pcomm::programs
