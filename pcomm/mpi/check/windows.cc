#include "pcomm/mpi/check/windows.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <iterator>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/mpi/check/claim.h"
#include "pcomm/mpi/check/footprint.h"
#include "pcomm/mpi/check/messages.h"
#include "pcomm/mpi/check/plan.h"
#include "pcomm/mpi/check/report.h"
#include "pcomm/mpi/check/roll_call.h"
#include "pcomm/mpi/check/signature.h"

namespace pcomm::mpi_internal::check {

struct WindowRecord {
  Ref<Comm> comm;  // The window has it to itself, for roll calls and signals.
  Caller creator;
  // These have the buffers of the accesses that are not complete, by target.
  std::map<int, Claims> claims = {};
  std::vector<int> origins = {};  // MPI_Win_post has named them.
};

namespace {

enum Signal { kPosted, kCompleted };

// Programs commonly free the memory just before the window, which does no harm
// here.
absl::Status CheckMemoryOf(const Win& win, bool is_being_freed = false) {
  if (win.flavor != MPI_WIN_FLAVOR_CREATE || win.size == 0)
    return absl::OkStatus();
  const auto line = [&] {
    return absl::StrCat(OwnLineFor(win.record->creator.With("")), " exposes ",
                        win.size, " bytes at 0x", absl::Hex(win.base));
  };
  const auto base = std::bit_cast<uintptr_t>(win.base);
  if (IsMapped(base, base + win.size))
    return CheckOnStack(win.base, win.size, line);
  if (!is_being_freed)
    return ReportError(MPI_ERR_BASE, "the memory of a window is not allocated",
                       {line()});
  ReportWarning("the memory of a window is freed before the window", {line()});
  return absl::OkStatus();
}

absl::Status VerifyAccesses(Win& win, std::optional<int> target) {
  auto& claims = win.record->claims;
  const auto first = target ? claims.lower_bound(*target) : claims.begin();
  const auto last = target ? claims.upper_bound(*target) : claims.end();
  absl::Status status;
  for (auto each = first; each != last && status.ok(); ++each)
    status = VerifyAll(each->second);
  claims.erase(first, last);
  return status;
}

// A finding ends the job at once, or else lets the epoch end for all ranks.
absl::Status Despite(absl::Status finding, const Win& win, WindowCall call) {
  if (finding.ok() || !win.errhandler->is_fatal) finding.Update(call());
  return finding;
}

absl::Status AwaitSignals(const Win& win, const std::vector<int>& peers,
                          Signal signal) {
  for (const int peer : peers) {
    absl::Status status = AwaitSignal(*win.record->comm, peer, signal);
    if (!status.ok() && !IsFailureOfRank(status)) return status;
  }
  return absl::OkStatus();
}

// Returns null for arguments that the call will refuse, or does not use.
absl::StatusOr<std::unique_ptr<Claim>> ClaimRegion(
    const Win& win, const Access& access, const std::optional<Region>& region,
    Claim::Use use) {
  if (!region) return nullptr;
  const auto origin =
      TypedDataOf(region->address, region->count, region->datatype);
  const auto target =
      TypedDataOf(&win, access.target_count, access.target_datatype);
  if (!origin.ok() || !target.ok()) return nullptr;
  const TypedData& source = use == Claim::kReads ? *origin : *target;
  const TypedData& sink = use == Claim::kReads ? *target : *origin;
  if (source.data.size > sink.data.size) return nullptr;
  const Caller caller = CurrentCaller();
  if (!BeginsWith(sink, source.signature)) {
    return ReportError(
        MPI_ERR_TYPE, "the type signatures of the origin and the target differ",
        {OwnLineFor(caller.With(
            absl::StrCat("origin ", origin->signature.Words(), ", target ",
                         target->signature.Words())))});
  }
  return Claim::TakeShared(*origin, use, caller);
}

}  // namespace

absl::Status CreatingWindow(Comm& comm, const MPI_Win& handle,
                            WindowCall call) {
  PCOMM_RETURN_IF_ERROR(Collectively(Meeting(comm), Form::Blocking(), call));
  Win& win = *Find<Win>(handle);
  PCOMM_ASSIGN_OR_RETURN(Ref<Comm> own,
                         NewTwinOf(comm, "checks of a window",
                                   internal::GroupKind::kCommunicator));
  own->name = "a window";
  win.record = std::make_shared<WindowRecord>(
      WindowRecord{std::move(own), CurrentCaller()});
  return CheckMemoryOf(win);
}

absl::Status FreeingWindow(MPI_Win handle, WindowCall call) {
  Win* const found = Find<Win>(handle);
  if (found == nullptr || found->record == nullptr ||
      !CheckNoEpoch(found->epochs).ok())
    return call();
  const Ref<Win> win(*found);
  absl::Status status =
      Despite(CheckMemoryOf(*win, /*is_being_freed=*/true), *win, [&] {
        return Collectively(Meeting(*win->record->comm), Form::Blocking(),
                            call);
      });
  if (!status.ok()) Blame(win.get());
  return status;
}

absl::Status Accessing(Win& win, const Access& access, WindowCall call) {
  if (!win.HasRank(access.target_rank)) return call();
  PCOMM_ASSIGN_OR_RETURN(auto read,
                         ClaimRegion(win, access, access.read, Claim::kReads));
  PCOMM_ASSIGN_OR_RETURN(
      auto written, ClaimRegion(win, access, access.written, Claim::kWrites));
  PCOMM_RETURN_IF_ERROR(call());
  // From its arrival on, a result may not change either.
  if (written != nullptr)
    PCOMM_RETURN_IF_ERROR(OnWindow([&] {
      return win.window->Flush(
          access.target_rank, window_internal::Reached::kOrigin, DefaultWait());
    }));
  Claims claims;
  for (std::unique_ptr<Claim>* const claim : {&read, &written}) {
    if (*claim != nullptr) claims.emplace_back(std::move(*claim))->Freeze();
  }
  // The request or a flush completes the access, whichever comes first.
  std::ranges::copy(claims,
                    std::back_inserter(win.record->claims[access.target_rank]));
  if (access.request != nullptr)
    Substitute(*access.request,
               *HoldClaims(*Find<Request>(*access.request), std::move(claims)));
  return absl::OkStatus();
}

absl::Status Flushing(Win& win, std::optional<int> target, WindowCall call) {
  return Despite(VerifyAccesses(win, target), win, call);
}

absl::Status Fencing(Win& win, int assertion, WindowCall call) {
  if (win.epochs.has_any_lock() || win.epochs.started || win.epochs.has_posted)
    return call();
  absl::Status finding = VerifyAccesses(win, std::nullopt);
  if (finding.ok()) finding = CheckMemoryOf(win);
  if (finding.ok() && (assertion & MPI_MODE_NOPRECEDE) != 0 &&
      win.epochs.fence == Epochs::Fence::kOpen) {
    finding = ReportError(
        MPI_ERR_ASSERT,
        "a fence asserts MPI_MODE_NOPRECEDE, but completes accesses",
        {OwnLineFor(CurrentCaller().With(""))});
  }
  return Despite(finding, win, [&] {
    return Collectively(Meeting(*win.record->comm), Form::Blocking(), call);
  });
}

absl::Status Posting(Win& win, const Group& group, WindowCall call) {
  PCOMM_RETURN_IF_ERROR(call());
  for (const int member : group.members())
    SendSignal(*win.record->comm,
               win.record->origins.emplace_back(win.group->RankOf(member)),
               kPosted);
  return absl::OkStatus();
}

absl::Status Starting(Win& win, WindowCall call) {
  PCOMM_RETURN_IF_ERROR(call());
  return AwaitSignals(win, win.epochs.started.value_or(std::vector<int>()),
                      kPosted);
}

absl::Status Completing(Win& win, WindowCall call) {
  for (const int target : win.epochs.started.value_or(std::vector<int>()))
    SendSignal(*win.record->comm, target, kCompleted);
  return Flushing(win, std::nullopt, call);
}

absl::Status Waiting(Win& win, WindowCall call) {
  PCOMM_RETURN_IF_ERROR(
      AwaitSignals(win, std::exchange(win.record->origins, {}), kCompleted));
  return call();
}

absl::Status Testing(Win& win, const int& flag, WindowCall call) {
  PCOMM_RETURN_IF_ERROR(call());
  return flag == 0 ? absl::OkStatus()
                   : AwaitSignals(win, std::exchange(win.record->origins, {}),
                                  kCompleted);
}

}  // namespace pcomm::mpi_internal::check
