// One member sends to all the others.

#include <algorithm>
#include <array>
#include <deque>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "testing/programs/busy_channels.h"
#include "testing/programs/scenes.h"

namespace pcomm::programs {
namespace {

constexpr char kOutflow[] = "outflow";
constexpr Tag kForAll(0);
constexpr Tag kWhetherAllHaveIt(1);

// With elements of a cache line or more, no payload shares the slot's first
// line, not even that of the engine's own messages about a multicast.
template <size_t Width>
struct Row {
  std::array<Word, Width> words;
};
using LineRow = Row<8>;
using LongRow = Row<25>;

template <typename Element>
constexpr size_t kWordsIn = 1;
template <size_t Width>
constexpr size_t kWordsIn<Row<Width>> = Width;

// What all members know of a multicast channel.
struct MulticastPlan {
  Rank root;
  ChannelOptions options;
  std::vector<Content> contents;
  // Each receiver holds at least so many messages while it waits for the next.
  size_t least_held = 0;
};

template <typename Element>
MulticastPlan DrawMulticast(Part& part, size_t messages) {
  MulticastPlan plan = {part.DrawRank(), part.DrawChannelOptions(), {}};
  size_t& capacity = plan.options.capacity;
  capacity = (capacity + kWordsIn<Element> - 1) / kWordsIn<Element>;
  for (size_t left = messages; left > 0; --left) {
    plan.contents.push_back(
        part.ContentOf(plan.root, left,
                       part.shared().Below(capacity + 1) * kWordsIn<Element>));
  }
  return plan;
}

// A member calls this before the first message, and after each.
using Interlude = absl::FunctionRef<absl::Status()>;

template <typename Element>
absl::Status Multicast(Part& part, const MulticastPlan& plan,
                       Interlude interlude) {
  PCOMM_ASSIGN_OR_RETURN(auto out, OpenMulticastSender<Element, Content>(
                                       part.group(), kOutflow, plan.options));
  PCOMM_RETURN_IF_ERROR(interlude());
  for (const Content& content : plan.contents) {
    PCOMM_ASSIGN_OR_RETURN(auto loan, out.TryReserve());
    if (part.own().OneIn(4)) loan.reset();
    if (!loan) {
      PCOMM_ASSIGN_OR_RETURN(loan, part.Patiently([&](const WaitOptions& wait) {
        return out.Reserve(wait);
      }));
    }
    loan->header() = content;
    const Words words = content.words();
    std::ranges::copy(std::as_bytes(std::span(words)),
                      std::as_writable_bytes(loan->span()).begin());
    part.Dawdle();
    PCOMM_RETURN_IF_ERROR(
        std::move(*loan).Send(content.count / kWordsIn<Element>));
    PCOMM_RETURN_IF_ERROR(interlude());
  }
  PCOMM_RETURN_IF_ERROR(part.FlushIfNeeded(out));
  return std::move(out).Close();
}

template <typename Element>
absl::Status Listen(Part& part, const MulticastPlan& plan,
                    Interlude interlude) {
  PCOMM_ASSIGN_OR_RETURN(auto in, OpenMulticastReceiver<Element, Content>(
                                      part.group(), plan.root, kOutflow));
  const size_t most_held =
      part.own().Between(plan.least_held, plan.options.depth - 1);
  std::deque<Message<Element, Content>> held;
  // The oldest goes first: receivers that each held another would leave no slot
  // between them. It is read only now, so that a slot reused too early shows.
  auto drop_oldest = [&, next = plan.contents.begin()]() mutable {
    const Message<Element, Content> message = std::move(held.front());
    held.pop_front();
    const Content& content = *next++;
    PCOMM_RETURN_IF_ERROR(Require(message.header().id == content.id,
                                  "a held message keeps its header"));
    Words words(message.span().size() * kWordsIn<Element>);
    std::ranges::copy(std::as_bytes(message.span()),
                      std::as_writable_bytes(std::span(words)).begin());
    return content.Check(words);
  };
  PCOMM_RETURN_IF_ERROR(interlude());
  for (size_t left = plan.contents.size(); left > 0; --left) {
    PCOMM_ASSIGN_OR_RETURN(auto message, in.TryReceive());
    if (!message) {
      PCOMM_ASSIGN_OR_RETURN(message,
                             part.Patiently([&](const WaitOptions& wait) {
                               return in.Receive(wait);
                             }));
    }
    held.push_back(*std::move(message));
    part.Dawdle();
    if (held.size() > most_held) PCOMM_RETURN_IF_ERROR(drop_oldest());
    PCOMM_RETURN_IF_ERROR(interlude());
  }
  PCOMM_RETURN_IF_ERROR(
      Expect(in.Receive().status(), absl::StatusCode::kOutOfRange));
  while (!held.empty()) PCOMM_RETURN_IF_ERROR(drop_oldest());
  return std::move(in).Close();
}

template <typename Element>
absl::Status PlayPlan(Part& part, const MulticastPlan& plan,
                      Interlude interlude) {
  return part.group().rank() == plan.root
             ? Multicast<Element>(part, plan, interlude)
             : Listen<Element>(part, plan, interlude);
}

template <typename Element>
absl::Status PlayQuietly(Part& part) {
  return PlayPlan<Element>(part,
                           DrawMulticast<Element>(part, part.shared().Below(9)),
                           [] { return absl::OkStatus(); });
}

template <typename Element>
absl::Status PlayBusily(Part& part) {
  MulticastPlan plan =
      DrawMulticast<Element>(part, part.shared().Between(4, 9));
  // Slots then come back one by one, while the root waits for something else.
  plan.least_held = plan.options.depth - 1;
  PCOMM_ASSIGN_OR_RETURN(BusyChannels busy,
                         BusyChannels::Open(part, plan.root));
  return PlayPlan<Element>(part, plan, [&] { return busy.PlayRound(); });
}

// Members cannot tell that a relay has died, so the root says how it went.
absl::Status Proclaim(Group& group, const Content& content, bool to_handlers) {
  const Words words = content.words();
  absl::Status status = to_handlers ? SendToAllHandlers(group, kOutflow, words)
                                    : SendToAll(group, kForAll, words);
  if (!status.ok() && !IsAboutAPeer(status)) return status;
  const std::array<Word, 1> all_have_it = {status.ok()};
  for (const Rank rank : RanksBelow(group.size())) {
    if (rank == group.rank()) continue;
    const absl::Status told = Send(group, rank, kWhetherAllHaveIt, all_have_it);
    if (!IsAboutAPeer(told)) PCOMM_RETURN_IF_ERROR(told);
    status.Update(told);
  }
  return status;
}

absl::Status HearProclamation(Part& part, Group& group, Rank root,
                              const Content& content, bool to_handlers) {
  PCOMM_ASSIGN_OR_RETURN(const auto all_have_it,
                         Receive<Word>(group, root, kWhetherAllHaveIt));
  if (all_have_it.span()[0] == 0) return absl::OkStatus();
  if (!to_handlers) {
    PCOMM_ASSIGN_OR_RETURN(
        const auto in,
        Receive<Word>(group, root, kForAll, {.timeout = absl::ZeroDuration()}));
    return content.Check(in.span());
  }
  absl::Status handled = absl::InternalError("no handler ran");
  const auto handle = [&](const absl::StatusOr<Message<Word, Envelope>>& in) {
    handled = in.ok() ? content.Check(in->span()) : in.status();
  };
  PCOMM_ASSIGN_OR_RETURN(const Handler handler,
                         RegisterHandler<Word>(group, kOutflow, handle));
  PCOMM_RETURN_IF_ERROR(part.job().Poll());
  return handled;
}

}  // namespace

absl::Status PlayMulticast(Part& part) {
  if (part.shared().OneIn(2)) return PlayQuietly<Word>(part);
  return part.shared().OneIn(2) ? PlayQuietly<LineRow>(part)
                                : PlayQuietly<LongRow>(part);
}

absl::Status PlayBusyMulticast(Part& part) {
  return part.shared().OneIn(2) ? PlayBusily<LineRow>(part)
                                : PlayBusily<LongRow>(part);
}

absl::Status PlayToAll(Part& part) {
  const Rank root = part.DrawRank();
  const bool to_handlers = part.shared().OneIn(2);
  const Content content = part.ContentOf(root, 0, part.shared().Length());
  PCOMM_ASSIGN_OR_RETURN(Group group, part.FreshGroup());
  return group.rank() == root
             ? Proclaim(group, content, to_handlers)
             : HearProclamation(part, group, root, content, to_handlers);
}

}  // namespace pcomm::programs
