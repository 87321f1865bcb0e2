// One channel, from its opening to its end.

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "testing/programs/scenes.h"

namespace pcomm::programs {
namespace {

using StreamOut = Sender<Word, Content>;
using StreamIn = Receiver<Word, Content>;
using StreamLoan = Loan<Word, Content>;
using StreamTicket = Ticket<Word, Content>;

struct StreamPlan {
  explicit StreamPlan(Part& part) {
    Dice& dice = part.shared();
    by_ticket = dice.OneIn(4);
    name = dice.OneIn(3) ? "rare" : "common";
    receiver_ends = dice.OneIn(3);
    closes = !dice.OneIn(3);
    options = part.DrawChannelOptions();
    const Rank sender = part.is_first() ? part.group().rank() : part.peer();
    const size_t count = dice.Between(receiver_ends ? 1 : 0, 24);
    for (size_t most = options.capacity; contents.size() < count;) {
      if (dice.OneIn(12)) most = std::max(most, dice.Length());
      contents.push_back(
          part.ContentOf(sender, contents.size(),
                         dice.OneIn(3) ? most : dice.Below(most + 1)));
    }
  }

  // What the other end is told.
  absl::StatusCode ending() const {
    return closes ? absl::StatusCode::kOutOfRange : absl::StatusCode::kAborted;
  }

  bool by_ticket;
  // Scenes share names, so that each is used again and again.
  const char* name;
  bool receiver_ends;
  bool closes;
  ChannelOptions options;
  std::vector<Content> contents;
};

// Returns once the next call of `end` would not wait.
template <typename End>
absl::Status AwaitInASet(Part& part, End& end) {
  constexpr size_t kKey = 7;
  WaitSet set;
  PCOMM_RETURN_IF_ERROR(set.Add(end, kKey));
  PCOMM_ASSIGN_OR_RETURN(
      const size_t key,
      part.Patiently([&](const WaitOptions& wait) { return set.Wait(wait); }));
  return Require(key == kKey, "a wait set returns its member's key");
}

absl::StatusOr<StreamLoan> Borrow(Part& part, StreamOut& out) {
  const bool awaited = part.own().OneIn(6);
  if (awaited) PCOMM_RETURN_IF_ERROR(AwaitInASet(part, out));
  if (awaited || part.own().OneIn(4)) {
    PCOMM_ASSIGN_OR_RETURN(std::optional<StreamLoan> loan, out.TryReserve());
    if (loan) return *std::move(loan);
    PCOMM_RETURN_IF_ERROR(Require(!awaited, "a ready sender has a slot"));
  }
  return part.Patiently(
      [&](const WaitOptions& wait) { return out.Reserve(wait); });
}

// `spare` is a second loan, so that slots are not sent in their order.
absl::Status SendOne(Part& part, StreamOut& out, const Content& content,
                     std::optional<StreamLoan>& spare) {
  Dice& dice = part.own();
  if (content.count > out.capacity()) {
    spare.reset();
    PCOMM_RETURN_IF_ERROR(Expect(out.Send(content, content.words()),
                                 absl::StatusCode::kInvalidArgument));
    PCOMM_RETURN_IF_ERROR(part.Patiently([&](const WaitOptions& wait) {
      return out.Grow(content.count, wait);
    }));
  }
  if (!spare && dice.OneIn(4)) {
    const Words words = content.words();
    PCOMM_ASSIGN_OR_RETURN(const bool sent, out.TrySend(content, words));
    if (sent) return absl::OkStatus();
    return part.Patiently([&](const WaitOptions& wait) {
      return out.Send(content, words, wait);
    });
  }
  if (!spare) {
    PCOMM_ASSIGN_OR_RETURN(spare, Borrow(part, out));
  }
  std::optional<StreamLoan> loan = std::exchange(spare, std::nullopt);
  if (dice.OneIn(3)) {
    PCOMM_ASSIGN_OR_RETURN(spare, out.TryReserve());
    if (spare && dice.OneIn(2)) std::swap(spare, loan);
  }
  loan->header() = content;
  content.Fill(loan->span());
  part.Dawdle();
  if (dice.OneIn(3)) spare.reset();
  return std::move(*loan).Send(content.count);
}

absl::Status SendStream(Part& part, const StreamPlan& plan, StreamOut out) {
  std::optional<StreamLoan> spare;
  for (const Content& content : plan.contents) {
    PCOMM_RETURN_IF_ERROR(SendOne(part, out, content, spare));
  }
  spare.reset();
  PCOMM_RETURN_IF_ERROR(part.FlushIfNeeded(out));
  if (!plan.receiver_ends) {
    return plan.closes ? std::move(out).Close() : absl::OkStatus();
  }
  // No slot of these ever comes back.
  absl::Status status;
  for (int sent = 0; status.ok() && sent <= plan.options.depth; ++sent) {
    status = out.Send({}, {});
  }
  return Expect(status, plan.ending());
}

absl::StatusOr<Message<Word, Content>> ReceiveOne(Part& part, StreamIn& in) {
  const bool awaited = part.own().OneIn(6);
  if (awaited) PCOMM_RETURN_IF_ERROR(AwaitInASet(part, in));
  if (awaited || part.own().OneIn(4)) {
    PCOMM_ASSIGN_OR_RETURN(auto message, in.TryReceive());
    if (message) return *std::move(message);
    PCOMM_RETURN_IF_ERROR(Require(!awaited, "a ready receiver has a message"));
  }
  return part.Patiently(
      [&](const WaitOptions& wait) { return in.Receive(wait); });
}

absl::Status ReceiveStream(Part& part, const StreamPlan& plan, StreamIn in) {
  Dice& dice = part.own();
  const size_t most_held = dice.Below(plan.options.depth);
  std::vector<Held> held;
  for (const Content& content : plan.contents) {
    PCOMM_ASSIGN_OR_RETURN(auto message, ReceiveOne(part, in));
    PCOMM_RETURN_IF_ERROR(content.Check(message.span()));
    held.push_back({std::move(message), content});
    part.Dawdle();
    while (held.size() > most_held || (!held.empty() && dice.OneIn(4))) {
      PCOMM_RETURN_IF_ERROR(DropOne(held, dice.Below(held.size())));
    }
  }
  if (!plan.receiver_ends) {
    PCOMM_RETURN_IF_ERROR(Expect(ReceiveOne(part, in).status(), plan.ending()));
  }
  if (plan.closes) PCOMM_RETURN_IF_ERROR(std::move(in).Close());
  // These outlive their channel, while others take its name and memory.
  std::vector<Held>& keepsakes = part.player().keepsakes;
  for (Held& each : held) keepsakes.push_back(std::move(each));
  while (keepsakes.size() > 3) {
    PCOMM_RETURN_IF_ERROR(DropOne(keepsakes, dice.Below(keepsakes.size())));
  }
  return absl::OkStatus();
}

// In a group of two, since a ticket's receiver hears of any member's death.
absl::Status StreamByTicket(Part& part, const StreamPlan& plan) {
  PCOMM_ASSIGN_OR_RETURN(Group pair, part.FreshGroup());
  if (!part.is_first()) {
    PCOMM_ASSIGN_OR_RETURN(auto issued,
                           pair.IssueTicket<Word, Content>(plan.options));
    PCOMM_RETURN_IF_ERROR(
        Send(pair, Rank(0), Tag(), std::array{issued.ticket}));
    return ReceiveStream(part, plan, std::move(issued.receiver));
  }
  std::array<StreamTicket, 1> ticket;
  PCOMM_RETURN_IF_ERROR(ReceiveInto(pair, Rank(1), Tag(), ticket).status());
  PCOMM_ASSIGN_OR_RETURN(StreamOut out, pair.Redeem(ticket[0]));
  const auto redeem_again = [&]() -> absl::Status {
    PCOMM_ASSIGN_OR_RETURN(StreamOut again, pair.Redeem(ticket[0]));
    return Expect(again.Flush(), absl::StatusCode::kNotFound);
  };
  if (part.own().OneIn(2)) PCOMM_RETURN_IF_ERROR(redeem_again());
  return SendStream(part, plan, std::move(out));
}

}  // namespace

absl::Status PlayStream(Part& part) {
  const StreamPlan plan(part);
  if (plan.by_ticket) return StreamByTicket(part, plan);
  Group& group = part.group();
  if (part.is_first()) {
    PCOMM_ASSIGN_OR_RETURN(
        StreamOut out,
        group.OpenSender<Word, Content>(part.peer(), plan.name, plan.options));
    return SendStream(part, plan, std::move(out));
  }
  PCOMM_ASSIGN_OR_RETURN(
      StreamIn in, group.OpenReceiver<Word, Content>(part.peer(), plan.name));
  return ReceiveStream(part, plan, std::move(in));
}

}  // namespace pcomm::programs
