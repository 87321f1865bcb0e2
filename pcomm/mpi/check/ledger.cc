#include "pcomm/mpi/check/ledger.h"

#include <utility>

#include "mpi.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/wait_set.h"

namespace pcomm::mpi_internal::check {

Ledger& TheLedger() {
  static auto* const ledger = new Ledger();
  return *ledger;
}

Operation::Operation(Comm& comm) : Request(Ref(comm)) {
  TheLedger().operations.insert(this);
}

void Operation::Settle() { TheLedger().operations.erase(this); }

bool Operation::IsReady() {
  const internal::WaitTarget target = wait_target();
  return AwaitAny(*ThisProcess().job, {&target, 1}, kDoNotWait).value_or(true);
}

Standstill Ledger::Snapshot() const {
  Standstill standstill;
  absl::btree_map<int, Tally> sums = tallies;
  for (Operation* const operation : operations)
    operation->AddTo(standstill.offers, sums);
  for (const auto& [peer, tally] : sums)
    standstill.tallies.push_back({peer, tally.sent, tally.received});
  for (const auto& [context, entered] : collectives_entered)
    standstill.counts.push_back({context, entered});
  return standstill;
}

void Ledger::KeepSend(Ref<Request> send) { kept_sends_.Add(std::move(send)); }

void Ledger::KeepReceive(Ref<Request> receive) {
  kept_receives_.push_back(std::move(receive));
}

void Ledger::SweepFreed() {
  std::erase_if(kept_receives_,
                [](const Ref<Request>& receive) { return receive->Test(); });
}

absl::Status Ledger::AwaitKeptSends() {
  for (const Ref<Request>& send : kept_sends_.TakeAll()) {
    for (Request* const request = send.get(); !request->Test();)
      PCOMM_RETURN_IF_ERROR(AwaitOneOf({&request, 1}, DefaultWait()));
  }
  return absl::OkStatus();
}

Offer OfferFor(Offer::Kind kind, const Comm& comm, int peer, int tag) {
  return {kind, IdOf(*comm.core),
          peer == MPI_ANY_SOURCE ? Offer::kAny : comm.remote->members()[peer],
          tag == MPI_ANY_TAG ? Offer::kAny : tag};
}

Need NeedFor(const Offer& offer, const Comm& comm, Step step) {
  return {offer,
          offer.peer == Offer::kAny ? comm.remote->members()
                                    : std::vector{offer.peer},
          std::move(step)};
}

}  // namespace pcomm::mpi_internal::check
