#include "pcomm/boot/pmi/pmi.h"

#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <mutex>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/boot/deadline.h"
#include "pcomm/boot/pmi/client.h"

namespace pcomm::internal {
namespace {

constexpr absl::Duration kFarewellTime = absl::Seconds(5);

// The launcher ends the job when a rank dies before its `finalize`. That is
// what users expect of it, so `finalize` waits until the process exits.
struct Membership {
  std::mutex mutex;
  std::optional<pmi::Client> client;
  pid_t owner = 0;
  int rounds = 0;  // A key can be put only once.
  absl::Status failure;
};

Membership& TheMembership() {
  static auto* const membership = new Membership;
  return *membership;
}

// A forked child has none.
pmi::Client* OwnClient() {
  Membership& membership = TheMembership();
  return membership.owner == getpid() ? &*membership.client : nullptr;
}

void SayFarewell() {
  if (OwnClient() != nullptr && TheMembership().failure.ok())
    OwnClient()->Finalize(JoinDeadline(kFarewellTime)).IgnoreError();
}

absl::Status Enrol(Membership& membership, int socket,
                   const JoinDeadline& deadline) {
  PCOMM_RETURN_IF_ERROR(
      InContext("an earlier join through PMI failed", membership.failure));
  if (OwnClient() != nullptr) return absl::OkStatus();
  absl::StatusOr<pmi::Client> client = pmi::Client::Connect(socket, deadline);
  membership.failure = client.status();
  PCOMM_ASSIGN_OR_RETURN(membership.client, std::move(client));
  membership.owner = getpid();
  std::atexit(SayFarewell);
  return absl::OkStatus();
}

// A share may be longer than a value, so it goes in parts.
absl::Status Gather(pmi::Client& client, const PmiPlace& place, int round,
                    const JoinDeadline& deadline,
                    std::span<const std::byte> mine, std::span<std::byte> all) {
  const size_t step = client.max_value_size();
  const auto key = [&](int rank, size_t offset) {
    return absl::StrCat("pcomm.", round, ".", rank, ".", offset);
  };
  const std::string_view text(reinterpret_cast<const char*>(mine.data()),
                              mine.size());
  for (size_t offset = 0; offset < text.size(); offset += step) {
    PCOMM_RETURN_IF_ERROR(client.Put(key(place.rank, offset),
                                     text.substr(offset, step), deadline));
  }
  PCOMM_RETURN_IF_ERROR(client.Barrier(deadline));
  for (int rank = 0; rank < place.size; ++rank) {
    for (size_t offset = 0; offset < text.size(); offset += step) {
      PCOMM_ASSIGN_OR_RETURN(const std::string part,
                             client.Get(key(rank, offset), deadline));
      if (part.size() != std::min(step, text.size() - offset)) {
        return absl::DataLossError(
            absl::StrCat("rank ", rank, " has put ", part.size(),
                         " bytes where this rank has put another number"));
      }
      std::memcpy(&all[rank * text.size() + offset], part.data(), part.size());
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Bootstrap> BootstrapFromPmi(const PmiPlace& place,
                                           absl::Duration join_timeout) {
  Membership& membership = TheMembership();
  auto turn = std::make_shared<std::lock_guard<std::mutex>>(membership.mutex);
  const JoinDeadline deadline(join_timeout);
  PCOMM_RETURN_IF_ERROR(Enrol(membership, place.socket, deadline));
  return Bootstrap{
      .rank = place.rank,
      .size = place.size,
      .all_gather = [&membership, turn, place, deadline](auto mine, auto all) {
        return membership.failure =
                   Gather(*membership.client, place, membership.rounds++,
                          deadline, mine, all);
      }};
}

std::optional<int> PmiApplicationNumber() {
  if (OwnClient() == nullptr) return std::nullopt;
  return OwnClient()->application_number();
}

void AbortThroughPmi(int exit_code) {
  if (OwnClient() != nullptr) OwnClient()->Abort(exit_code).IgnoreError();
}

}  // namespace pcomm::internal
