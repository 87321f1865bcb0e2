#include "pcomm/mpi/check/inquiry.h"

#include <cstddef>
#include <cstdint>
#include <optional>

#include "pcomm/base/rank.h"
#include "pcomm/base/wire.h"
#include "pcomm/core/probe.h"
#include "pcomm/core/tagged.h"
#include "pcomm/memory/buffer.h"

namespace pcomm::mpi_internal::check {
namespace {

internal::Buffer BufferOver(std::string& bytes) {
  return {.type = &internal::ElementType::Of<uint8_t>(),
          .data = reinterpret_cast<std::byte*>(bytes.data()),
          .size = bytes.size()};
}

bool IsOver(const internal::Handle<internal::RequestState>& transfer) {
  return internal::Test(transfer.get()) != internal::RequestStage::kPending;
}

}  // namespace

bool Inquiry::Advance(absl::FunctionRef<const Standstill&()> own) {
  const size_t known_before = known_.size();
  std::list<Letter> questions;
  StartReceives(kQuestion, questions);
  const std::string answer = questions.empty() ? "" : internal::ToWire(own());
  for (const Letter& question : questions) Post(question.peer, kAnswer, answer);

  if (const int rank = RankIn(group_.get()); !known_.contains(rank))
    Learn(rank, own());
  StartReceives(kAnswer, answers_);
  answers_.remove_if([&](const Letter& letter) {
    if (!IsOver(letter.transfer)) return false;
    asked_.erase(letter.peer);
    if (auto standstill = internal::FromWire<Standstill>(letter.bytes))
      Learn(letter.peer, *std::move(standstill));
    return true;
  });
  outgoing_.remove_if(
      [](const Letter& letter) { return IsOver(letter.transfer); });
  return known_.size() > known_before;
}

void Inquiry::Post(int peer, Subject subject, std::string bytes) {
  Letter& letter = outgoing_.emplace_back(Letter{peer, std::move(bytes)});
  // A synchronous send can be withdrawn. Any other would count as lost if its
  // receiver left the job without reading it.
  letter.transfer =
      SendOrStart(*group_, Rank(peer), Tag(subject), BufferOver(letter.bytes),
                  internal::SendMode::kSynchronous);
}

void Inquiry::StartReceives(Subject subject, std::list<Letter>& letters) {
  while (true) {
    auto probe = internal::Probe(group_.get(), {std::nullopt, Tag(subject)},
                                 internal::kDoNotWait);
    if (!probe.ok() || *probe == nullptr) return;
    const Envelope envelope = EnvelopeOf(probe->get());
    Letter& letter = letters.emplace_back(
        Letter{envelope.source.value(), std::string(envelope.count, '\0')});
    letter.transfer =
        StartReceiveProbed(*std::move(probe), BufferOver(letter.bytes));
  }
}

void Inquiry::Learn(int rank, Standstill standstill) {
  for (const Need& need : (known_[rank] = std::move(standstill)).needs) {
    for (const int peer : need.peers) {
      if (!known_.contains(peer) && asked_.insert(peer).second)
        Post(peer, kQuestion, "");
    }
  }
}

}  // namespace pcomm::mpi_internal::check
