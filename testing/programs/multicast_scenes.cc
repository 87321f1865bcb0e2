// One member sends to all the others.

#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "testing/programs/scenes.h"

namespace pcomm::programs {
namespace {

constexpr char kOutflow[] = "outflow";
constexpr Tag kForAll(0);
constexpr Tag kWhetherAllHaveIt(1);

absl::Status Multicast(Part& part, const ChannelOptions& options,
                       const std::vector<Content>& contents) {
  PCOMM_ASSIGN_OR_RETURN(auto out, OpenMulticastSender<Word, Content>(
                                       part.group(), kOutflow, options));
  for (const Content& content : contents) {
    PCOMM_ASSIGN_OR_RETURN(auto loan, out.TryReserve());
    if (part.own().OneIn(4)) loan.reset();
    if (!loan) {
      PCOMM_ASSIGN_OR_RETURN(loan, part.Patiently([&](const WaitOptions& wait) {
        return out.Reserve(wait);
      }));
    }
    loan->header() = content;
    content.Fill(loan->span());
    part.Dawdle();
    PCOMM_RETURN_IF_ERROR(std::move(*loan).Send(content.count));
  }
  PCOMM_RETURN_IF_ERROR(part.FlushIfNeeded(out));
  return std::move(out).Close();
}

absl::Status Listen(Part& part, Rank root, int depth,
                    const std::vector<Content>& contents) {
  PCOMM_ASSIGN_OR_RETURN(auto in, OpenMulticastReceiver<Word, Content>(
                                      part.group(), root, kOutflow));
  const size_t most_held = part.own().Below(depth);
  std::vector<Held> held;
  for (const Content& content : contents) {
    PCOMM_ASSIGN_OR_RETURN(auto message, in.TryReceive());
    if (!message) {
      PCOMM_ASSIGN_OR_RETURN(message,
                             part.Patiently([&](const WaitOptions& wait) {
                               return in.Receive(wait);
                             }));
    }
    held.push_back({*std::move(message), content});
    part.Dawdle();
    // The oldest goes first: receivers that each held another would leave no
    // slot between them.
    if (held.size() > most_held) {
      PCOMM_RETURN_IF_ERROR(
          held.front().content.Check(held.front().message.span()));
      held.erase(held.begin());
    }
  }
  PCOMM_RETURN_IF_ERROR(
      Expect(in.Receive().status(), absl::StatusCode::kOutOfRange));
  while (!held.empty()) PCOMM_RETURN_IF_ERROR(DropOne(held, 0));
  return std::move(in).Close();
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
  Dice& dice = part.shared();
  const Rank root = part.DrawRank();
  const ChannelOptions options = part.DrawChannelOptions();
  std::vector<Content> contents;
  for (size_t left = dice.Below(9); left > 0; --left) {
    contents.push_back(
        part.ContentOf(root, left, dice.Below(options.capacity + 1)));
  }
  return part.group().rank() == root
             ? Multicast(part, options, contents)
             : Listen(part, root, options.depth, contents);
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
