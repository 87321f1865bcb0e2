#include "pcomm/boot/pmix/pmix.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/fence.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/boot/deadline.h"
#include "pcomm/boot/pmix/client.h"

namespace pcomm::internal {
namespace {

// The launcher gets this long to show which ranks have come.
constexpr absl::Duration kRollCallTime = absl::Seconds(2);

// PMIx allows a process one connection, and mpirun takes its end for the
// rank's. So it lasts until the process exits, and all joins share it. But
// Slurm kills all ranks when one dies with its connection open, so there it
// lasts for one join.
struct Session {
  std::mutex mutex;
  std::optional<pmix::Client> client;
  pid_t owner = 0;
  int rounds = 0;  // A key is used once: PMIx may answer from a cache.
  absl::Status failure;
};

Session& TheSession() {
  static auto* const session = new Session;
  return *session;
}

absl::Status Open(Session& session, const std::string& library) {
  if (session.owner != 0 && session.owner != getpid()) {
    return absl::FailedPreconditionError(
        "a forked child cannot join through its parent's PMIx connection");
  }
  if (session.client.has_value()) {
    return InContext("an earlier join through PMIx failed", session.failure);
  }
  // This is slow once there is a second thread, and PMIx starts one.
  EnableAsymmetricFences();
  PCOMM_ASSIGN_OR_RETURN(session.client, pmix::Client::Connect(library));
  if (std::exchange(session.owner, getpid()) == 0) {
    std::atexit([] {
      const Session& last = TheSession();
      if (last.owner == getpid() && last.client.has_value()) {
        last.client->Disconnect();
      }
    });
  }
  return absl::OkStatus();
}

// One join has the session to itself for as long as this lives.
class Turn {
 public:
  explicit Turn(Session& session) : session_(session), lock_(session.mutex) {}
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

  ~Turn() {
    // After a failure, PMIx may still have a call under way.
    if (session_.client.has_value() && session_.owner == getpid() &&
        session_.failure.ok() && session_.client->job().starts_with("slurm.")) {
      session_.client->Disconnect();
      session_.client.reset();
    }
  }

 private:
  Session& session_;
  std::lock_guard<std::mutex> lock_;
};

absl::Status GatherRound(const pmix::Client& client, const std::string& key,
                         const JoinDeadline& deadline,
                         std::span<const std::byte> mine,
                         std::span<std::byte> all) {
  // The extra byte ensures that no value is empty.
  std::string share(mine.size() + 1, '\0');
  std::ranges::copy(mine, std::as_writable_bytes(std::span(share)).begin());
  PCOMM_RETURN_IF_ERROR(client.Publish(key, share));
  PCOMM_ASSIGN_OR_RETURN(const bool met,
                         client.Fence(deadline.left(), /*collect=*/true));
  if (!met) {
    const std::vector<int> missing = client.RanksWithout(key, kRollCallTime);
    return deadline.TimedOut(missing.empty()
                                 ? "the last rank came too late"
                                 : DescribeMissing(client.rank(), missing));
  }
  for (int rank = 0; rank < client.size(); ++rank) {
    PCOMM_ASSIGN_OR_RETURN(const std::string theirs, client.Read(rank, key));
    if (theirs.size() != share.size()) {
      return absl::DataLossError(absl::StrCat(
          "rank ", rank, " is at another step of joining than this one"));
    }
    std::ranges::copy(std::as_bytes(std::span(theirs)).first(mine.size()),
                      all.subspan(rank * mine.size()).begin());
  }
  // Even after a fence, mpirun may ask a value's host for it, and gets no
  // answer once that host's ranks have exited. So none goes on before all have
  // read.
  PCOMM_ASSIGN_OR_RETURN(const bool all_read,
                         client.Fence(deadline.left(), /*collect=*/false));
  if (!all_read) return deadline.TimedOut("a rank stopped while it joined");
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Bootstrap> BootstrapFromPmix(const std::string& library,
                                            absl::Duration join_timeout) {
  Session& session = TheSession();
  auto turn = std::make_shared<Turn>(session);
  const JoinDeadline deadline(join_timeout);
  PCOMM_RETURN_IF_ERROR(Open(session, library));
  return Bootstrap{
      .rank = session.client->rank(),
      .size = session.client->size(),
      .all_gather = [&session, turn, deadline](std::span<const std::byte> mine,
                                               std::span<std::byte> all) {
        session.failure = GatherRound(*session.client,
                                      absl::StrCat("pcomm.", session.rounds++),
                                      deadline, mine, all);
        return session.failure;
      }};
}

}  // namespace pcomm::internal
