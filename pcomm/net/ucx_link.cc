#include "pcomm/net/ucx_link.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace pcomm::internal {
namespace {

constexpr int kMostRoundsToHasten = 256;

// A reader that computes takes no packets, and UCX lets only 512 wait for it,
// with all puts behind them. A reader that is woken answers with credits.
constexpr int kMostUnansweredHints = 32;

// A get that a caller has given up holds the job's lock for this long at most.
constexpr auto kLongestGet = std::chrono::seconds(2);

WriteChoice GuessWrites(bool both_may_put) {
  if (both_may_put) return {WriteMethod::kFlushedPuts, "it is not connected"};
  return {WriteMethod::kChunks, {}};
}

}  // namespace

UcxLink::UcxLink(int peer, bool peer_may_put, const UcxContext& context,
                 UcxWorker& worker, const Inbox& inbox, const PacketHead& head,
                 WorkLists& work)
    : peer_(peer),
      context_(context),
      worker_(worker),
      inbox_(inbox),
      work_(work),
      writes_(GuessWrites(peer_may_put && context.may_put())),
      endpoint_(context.ucx(), worker.get(),
                [this](absl::Status cause) { MarkFailed(std::move(cause)); }),
      outbox_(endpoint_, head, worker.max_header_size()) {
  // The peer then links back, and so will say goodbye.
  outbox().SendEmptyPacket();
}

void UcxLink::Open(std::string_view address) {
  if (!cause_.ok() || was_opened()) return;
  endpoint().Open(address);
  const std::vector<Lane> lanes = endpoint_.Lanes();
  wakes_sleepers_ = std::ranges::none_of(
      lanes, [](const Lane& lane) { return lane.transport == "srd"; });
  ChooseWritesFor(lanes);
}

void UcxLink::ChooseWritesFor(std::span<const Lane> lanes) {
  if (lanes.empty()) return;
  const WriteChoice choice = ChooseWrites(lanes, context_.ordering_facts());
  if (uses_puts()) {
    writes_ = choice;
  } else if (choice.method == WriteMethod::kChunks) {
    writes_.reason = choice.reason;
  } else {
    writes_.reason = "PCOMM_TRANSPORT, or the peer's UCX, rules puts out";
  }
}

void UcxLink::SettleWrites() {
  if (!std::exchange(writes_are_settled_, true) && uses_puts()) {
    ChooseWritesFor(endpoint_.Lanes());
  }
}

void UcxLink::UseChunks(std::string_view reason) {
  if (uses_puts()) writes_ = {WriteMethod::kChunks, reason};
}

std::string UcxLink::Describe() const {
  const std::vector<Lane> lanes = endpoint_.Lanes();
  if (lanes.empty()) return "";
  std::string text = absl::StrCat(
      uses_puts() ? "puts on " : "chunks on ",
      absl::StrJoin(lanes, ", ",
                    [](std::string* out, const Lane& lane) {
                      absl::StrAppend(out, lane.transport, "/", lane.device);
                    }),
      ", because ", writes_.reason, "\n");
  if (!endpoint_.large_write_protocol().empty()) {
    absl::StrAppend(&text, "UCX's protocol for a large write: ",
                    endpoint_.large_write_protocol(), "\n");
  }
  return text;
}

void UcxLink::SendHint() {
  const uint64_t packets = inbox_.CountPackets(peer_);
  if (std::exchange(packets_at_last_hint_, packets) != packets) {
    unanswered_hints_ = 0;
  }
  if (unanswered_hints_ == kMostUnansweredHints) return;
  ++unanswered_hints_;
  outbox().SendEmptyPacket();
}

void UcxLink::Close() {
  closed_ = true;
  endpoint().Close();
}

Endpoint& UcxLink::endpoint() {
  if (!std::exchange(busy_, true)) work_.busy.push_back(this);
  return endpoint_;
}

Outbox& UcxLink::outbox() {
  endpoint();
  return outbox_;
}

void UcxLink::Hasten() {
  // Other peers' traffic counts as progress too, and need never end.
  for (int round = 0; round < kMostRoundsToHasten && was_opened() &&
                      !endpoint_.idle() && worker_.Progress();
       ++round) {
    endpoint_.Pump();
  }
}

void UcxLink::Outwait(uint64_t mark) {
  const auto deadline = std::chrono::steady_clock::now() + kLongestGet;
  while (endpoint_.ended() < mark && cause_.ok()) {
    worker_.Progress();
    endpoint_.Pump();
    if (endpoint_.ended() < mark &&
        std::chrono::steady_clock::now() > deadline) {
      MarkFailed(absl::UnavailableError(
          "a transfer that was given up did not come to rest"));
    }
  }
  // The card writes no more once its queue pair is closed.
  if (endpoint_.ended() < mark) Close();
}

bool UcxLink::Pump(bool& moved) {
  moved |= endpoint_.Pump();
  return busy_ =
             (was_opened() && !endpoint_.idle()) || outbox_.CountDeferred() > 0;
}

void UcxLink::SayGoodbye() {
  outbox().SendFin(Fin::kLeft);
  goodbye_mark_ = outbox().Flush(Safety::kDelivered);
}

void UcxLink::NoteFin(Fin fin) {
  has_fin_ = true;
  if (fin == Fin::kLeft) departure_ = Departure::kLeft;
  MarkFailed(absl::UnavailableError("its Job was dropped"));
}

void UcxLink::MarkFailed(absl::Status cause) {
  if (!cause_.ok()) return;
  cause_ = std::move(cause);
  work_.failed.push_back(this);
}

bool UcxLink::MayLackResources() const {
  const bool established = has_been_heard() && endpoint_.ended() > 0;
  return !established && !has_fin_ && !closed_ &&
         (cause_.ok() || absl::IsUnavailable(cause_));
}

void UcxLink::BlameShortage(absl::Status shortage) {
  MarkFailed(shortage);
  cause_ = std::move(shortage);
}

}  // namespace pcomm::internal
