// Tagged messages between two ranks, and from a rank to itself.

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "testing/programs/scenes.h"

namespace pcomm::programs {
namespace {

struct Letter {
  Tag tag;
  Content content;
};

View<Word> InTwoPieces(Dice& dice, std::span<Word> words) {
  const size_t cut = dice.Below(words.size() + 1);
  return View<Word>::Pieces({words.first(cut), words.subspan(cut)});
}

absl::Status CheckLetter(const Letter& letter, Rank source,
                         const Envelope& envelope,
                         std::span<const Word> words) {
  PCOMM_RETURN_IF_ERROR(
      Require(envelope.source == source && envelope.tag == letter.tag &&
                  envelope.count == letter.content.count,
              "a receive takes the oldest message that matches"));
  return letter.content.Check(words.first(envelope.count));
}

absl::Status SendAndWait(Part& part, const Letter& letter) {
  Group& group = part.group();
  Words words = letter.content.words();
  switch (part.own().Below(5)) {
    case 0:
      return SendSynchronously(group, part.peer(), letter.tag, words);
    case 1:
      return Send(group, part.peer(), letter.tag,
                  InTwoPieces(part.own(), words));
    case 2: {
      Words spread(2 * words.size());
      for (size_t i = 0; i < words.size(); ++i) spread[2 * i] = words[i];
      PCOMM_ASSIGN_OR_RETURN(const auto view,
                             View<Word>::Strided(spread, {{words.size(), 2}}));
      return Send(group, part.peer(), letter.tag, view);
    }
    default:
      return Send(group, part.peer(), letter.tag, words);
  }
}

absl::Status SendLetters(Part& part, const std::vector<Letter>& letters,
                         bool may_wait) {
  std::vector<Pending<Word>> pendings;
  for (const Letter& letter : letters) {
    part.Dawdle();
    if (may_wait && !part.own().OneIn(3)) {
      PCOMM_RETURN_IF_ERROR(SendAndWait(part, letter));
      continue;
    }
    PCOMM_ASSIGN_OR_RETURN(auto region, part.RegionOf(letter.content));
    pendings.push_back(
        StartSend(part.group(), part.peer(), letter.tag, std::move(region)));
    // Dropped, it goes on; but nobody would hear of a shortage.
    if (part.own().OneIn(4) && part.player().program.options.shortages == 0) {
      pendings.pop_back();
    }
  }
  PCOMM_RETURN_IF_ERROR(part.Patiently(
      [&](const WaitOptions& wait) { return WaitAll(pendings, wait); }));
  return part.own().OneIn(4) ? part.job().Flush() : absl::OkStatus();
}

absl::Status ReceiveProbed(Part& part, std::optional<Tag> tag,
                           const Letter& letter) {
  Group& group = part.group();
  // A probe that is dropped leaves the message in its place.
  PCOMM_RETURN_IF_ERROR(TryProbe(group, part.peer(), tag).status());
  PCOMM_ASSIGN_OR_RETURN(Probed probed,
                         part.Patiently([&](const WaitOptions& wait) {
                           return Probe(group, part.peer(), tag, wait);
                         }));
  PCOMM_RETURN_IF_ERROR(
      Require(probed.holds<Word>(), "a probe knows its type"));
  part.Dawdle();
  if (part.own().OneIn(2)) {
    PCOMM_ASSIGN_OR_RETURN(const auto in, std::move(probed).Receive<Word>());
    return CheckLetter(letter, part.peer(), in.header(), in.span());
  }
  Words words(probed.envelope().count);
  PCOMM_ASSIGN_OR_RETURN(const Envelope envelope,
                         std::move(probed).ReceiveInto(words));
  return CheckLetter(letter, part.peer(), envelope, words);
}

absl::Status ReceiveAndWait(Part& part, std::optional<Tag> tag,
                            const Letter& letter) {
  Group& group = part.group();
  Dice& dice = part.own();
  const size_t count = letter.content.count;
  if (count > 0 && dice.OneIn(6)) {
    Words too_short(count - 1);
    PCOMM_RETURN_IF_ERROR(
        Expect(ReceiveInto(group, part.peer(), tag, too_short).status(),
               absl::StatusCode::kInvalidArgument));
  }
  if (dice.OneIn(4)) return ReceiveProbed(part, tag, letter);
  if (dice.OneIn(3)) {
    PCOMM_ASSIGN_OR_RETURN(const auto in,
                           Receive<Word>(group, part.peer(), tag));
    return CheckLetter(letter, part.peer(), in.header(), in.span());
  }
  Words words(count + dice.Below(3));
  PCOMM_ASSIGN_OR_RETURN(
      const Envelope envelope,
      dice.OneIn(3)
          ? ReceiveInto(group, part.peer(), tag, InTwoPieces(dice, words))
          : ReceiveInto(group, part.peer(), tag, words));
  return CheckLetter(letter, part.peer(), envelope, words);
}

absl::Status FinishReceive(Pending<Word>& pending, Rank source,
                           const Letter& letter) {
  PCOMM_RETURN_IF_ERROR(pending.Wait());
  const Envelope envelope = pending.envelope();
  PCOMM_ASSIGN_OR_RETURN(const Region<Word> region, std::move(pending).Take());
  return CheckLetter(letter, source, envelope, region.span());
}

// `waiting` is the model: the messages that no receive has been posted for.
absl::Status ReceiveLetters(Part& part, std::vector<Letter> waiting,
                            bool in_order) {
  Dice& dice = part.own();
  std::vector<std::pair<Pending<Word>, Letter>> started;
  WaitSet unfinished;
  while (!waiting.empty()) {
    std::optional<Tag> tag =
        waiting[in_order ? 0 : dice.Below(waiting.size())].tag;
    if (dice.OneIn(3)) tag = kAnyTag;
    const auto oldest = std::ranges::find_if(waiting, [&](const Letter& each) {
      return each.tag == tag.value_or(each.tag);
    });
    const Letter letter = *oldest;
    waiting.erase(oldest);
    part.Dawdle();
    if (!dice.OneIn(3)) {
      PCOMM_RETURN_IF_ERROR(ReceiveAndWait(part, tag, letter));
      continue;
    }
    PCOMM_ASSIGN_OR_RETURN(auto region,
                           part.RegionOf({-1, letter.content.count}));
    started.emplace_back(
        StartReceive(part.group(), part.peer(), tag, std::move(region)),
        letter);
    PCOMM_RETURN_IF_ERROR(
        unfinished.Add(started.back().first, started.size() - 1));
  }
  for (size_t left = started.size(); left > 0; --left) {
    PCOMM_ASSIGN_OR_RETURN(const size_t key, unfinished.Wait());
    auto& [pending, letter] = started[key];
    PCOMM_RETURN_IF_ERROR(
        Require(pending.TryWait().value_or(true), "a ready Pending has ended"));
    PCOMM_RETURN_IF_ERROR(FinishReceive(pending, part.peer(), letter));
  }
  return absl::OkStatus();
}

// A later scene's message must not meet a receive whose own was cancelled.
Tag InDoubt(const Part& part) {
  return Tag(100 + static_cast<int>(part.scene()));
}
constexpr Tag kWhetherSent(11);

absl::Status SendAndCancel(Part& part, const Content& content) {
  PCOMM_ASSIGN_OR_RETURN(auto region, part.RegionOf(content));
  Pending<Word> sending =
      StartSend(part.group(), part.peer(), InDoubt(part), std::move(region));
  for (size_t i = part.own().Below(20); i > 0; --i) part.Dawdle();
  sending.Cancel();
  const absl::Status status = sending.Wait();
  if (!absl::IsCancelled(status)) PCOMM_RETURN_IF_ERROR(status);
  PCOMM_ASSIGN_OR_RETURN(region, std::move(sending).Take());
  PCOMM_RETURN_IF_ERROR(content.Check(region.span()));
  return Send(part.group(), part.peer(), kWhetherSent,
              std::array<Word, 1>{status.ok()});
}

absl::Status ReceiveUnlessCancelled(Part& part, const Content& content) {
  PCOMM_ASSIGN_OR_RETURN(auto region, part.RegionOf({-1, content.count}));
  Pending<Word> receiving =
      StartReceive(part.group(), part.peer(), InDoubt(part), std::move(region));
  PCOMM_ASSIGN_OR_RETURN(
      const auto sent, Receive<Word>(part.group(), part.peer(), kWhetherSent));
  if (sent.span()[0] != 0) {
    return FinishReceive(receiving, part.peer(), {InDoubt(part), content});
  }
  receiving.Cancel();
  const absl::Status status = receiving.Wait();
  // The transfer may have begun, or the sender have left since.
  if (IsAboutAPeer(status)) return absl::OkStatus();
  return Expect(status, absl::StatusCode::kCancelled);
}

}  // namespace

absl::Status PlayLetters(Part& part) {
  Dice& dice = part.shared();
  const bool in_order = dice.OneIn(2);
  // A flood runs through the sender's allowance.
  const size_t count =
      dice.OneIn(4) ? dice.Between(30, 80) : dice.Between(1, 9);
  const Rank sender = part.is_first() ? part.group().rank() : part.peer();
  std::vector<Letter> letters;
  while (letters.size() < count) {
    letters.push_back({Tag(static_cast<int>(dice.Below(3))),
                       part.ContentOf(sender, letters.size(), dice.Length())});
  }
  return part.is_first() ? SendLetters(part, letters, in_order)
                         : ReceiveLetters(part, std::move(letters), in_order);
}

absl::Status PlaySwap(Part& part) {
  const std::array lengths = {part.shared().Length(), part.shared().Length()};
  const size_t side = part.is_first() ? 0 : 1;
  const Letter expected = {Tag(),
                           part.ContentOf(part.peer(), 0, lengths[1 - side])};
  Words in(expected.content.count);
  const absl::StatusOr<Envelope> envelope = SendAndReceive(
      part.group(), part.peer(), Tag(),
      part.ContentOf(part.group().rank(), 0, lengths[side]).words(),
      part.peer(), Tag(), in);
  // So it says that only one half has happened, whatever the cause.
  if (absl::IsAborted(envelope.status())) {
    return absl::UnavailableError(envelope.status().message());
  }
  PCOMM_RETURN_IF_ERROR(envelope.status());
  return CheckLetter(expected, part.peer(), *envelope, in);
}

absl::Status PlayWithdrawal(Part& part) {
  Dice& dice = part.shared();
  const Content content = part.ContentOf(
      Rank(0), 0, dice.OneIn(2) ? dice.Length() : dice.Between(1025, 20'000));
  // Tags are used again, so a message that was not withdrawn after all shows.
  return part.is_first() ? SendAndCancel(part, content)
                         : ReceiveUnlessCancelled(part, content);
}

absl::Status PlaySolo(Part& part) {
  Group& group = part.group();
  const Rank self = group.rank();
  const Letter letter = {Tag(), part.ContentOf(self, 0, part.own().Length())};
  PCOMM_RETURN_IF_ERROR(Send(group, self, letter.tag, letter.content.words()));
  PCOMM_ASSIGN_OR_RETURN(
      auto out, group.OpenSender<Word>(self, "solo",
                                       {letter.content.count, /*depth=*/1}));
  PCOMM_ASSIGN_OR_RETURN(auto in, group.OpenReceiver<Word>(self, "solo"));
  PCOMM_ASSIGN_OR_RETURN(const auto tagged,
                         Receive<Word>(group, self, kAnyTag));
  PCOMM_RETURN_IF_ERROR(
      CheckLetter(letter, self, tagged.header(), tagged.span()));
  PCOMM_RETURN_IF_ERROR(out.Send(tagged.span()));
  PCOMM_RETURN_IF_ERROR(out.Flush());
  PCOMM_ASSIGN_OR_RETURN(const auto message, in.Receive());
  PCOMM_ASSIGN_OR_RETURN(const auto early, out.TryReserve());
  PCOMM_RETURN_IF_ERROR(Require(!early, "a held message withholds its slot"));
  PCOMM_RETURN_IF_ERROR(
      Expect(in.Receive().status(), absl::StatusCode::kFailedPrecondition));
  PCOMM_ASSIGN_OR_RETURN(const Traffic traffic, part.job().CountTraffic());
  const auto flow = std::ranges::find(traffic.channels, "solo", &Flow::channel);
  PCOMM_RETURN_IF_ERROR(
      Require(flow != traffic.channels.end() && flow->sent.messages > 0 &&
                  flow->sent.messages == flow->received.messages,
              "a channel's messages are counted at both ends"));
  return letter.content.Check(message.span());
}

}  // namespace pcomm::programs
