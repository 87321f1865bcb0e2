// This file makes and frees the windows of chapter 12, and answers questions
// about them.

#include "pcomm/mpi/one_sided/win.h"

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "mpi.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/mpi/arguments.h"
#include "pcomm/mpi/comm.h"

namespace pcomm::mpi_internal {
namespace {

using window_internal::Source;

constexpr char kNoncontiguousHint[] = "alloc_shared_noncontig";

// No hint but that on contiguity changes anything. The others are kept for the
// program to read.
Info::Entries DefaultWindowHints() {
  return {{"no_locks", "false"},
          {"accumulate_ordering", "rar,raw,war,waw"},
          {"accumulate_ops", "same_op_no_op"},
          {"mpi_accumulate_granularity", "0"},
          {"same_size", "false"},
          {"same_disp_unit", "false"},
          {kNoncontiguousHint, "false"},
          {"mpi_memory_alloc_kinds", "mpi,system"}};
}

void TakeWindowHints(Win& win, const Info* info, bool is_new) {
  if (info == nullptr) return;
  for (const auto& [key, value] : info->entries) {
    if (win.hints.ValueOf(key) != nullptr && key != "mpi_memory_alloc_kinds" &&
        (is_new || key != kNoncontiguousHint)) {
      win.hints.Set(key, value);
    }
  }
}

absl::Status CheckWindowMemory(const void* base, MPI_Aint size, bool is_given) {
  if (size < 0)
    return Error(MPI_ERR_SIZE, "size is ", size, ", which is negative");
  if (is_given && base == nullptr && size > 0)
    return Error(MPI_ERR_BASE, "the base of ", size,
                 " bytes is a null pointer");
  return absl::OkStatus();
}

absl::Status CheckOneHost(const Comm& comm) {
  PCOMM_ASSIGN_OR_RETURN(const std::vector<int> hosts,
                         HostsOf(comm.core.get()));
  if (std::ranges::count(hosts, hosts.front()) == std::ssize(hosts))
    return absl::OkStatus();
  return Error(MPI_ERR_RMA_SHARED,
               "the ranks are on several hosts; split the communicator with "
               "MPI_COMM_TYPE_SHARED");
}

absl::StatusOr<Ref<Win>> NewWin(int flavor, void* base, MPI_Aint size,
                                MPI_Aint disp_unit, const Info* info,
                                Comm& comm) {
  const Source source = flavor == MPI_WIN_FLAVOR_CREATE    ? Source::kGiven
                        : flavor == MPI_WIN_FLAVOR_DYNAMIC ? Source::kAttached
                                                           : Source::kAllocated;
  PCOMM_RETURN_IF_ERROR(CheckIntra(comm));
  PCOMM_RETURN_IF_ERROR(
      CheckWindowMemory(base, size, source == Source::kGiven));
  if (disp_unit <= 0) {
    return Error(MPI_ERR_DISP, "disp_unit is ", disp_unit,
                 ", which is not positive");
  }
  if (flavor == MPI_WIN_FLAVOR_SHARED)
    PCOMM_RETURN_IF_ERROR(CheckOneHost(comm));
  auto win = Make<Win>();
  win->hints.entries = DefaultWindowHints();
  TakeWindowHints(*win, info, /*is_new=*/true);
  const bool allows_gaps = absl::EqualsIgnoreCase(
      absl::StripAsciiWhitespace(*win->hints.ValueOf(kNoncontiguousHint)),
      "true");
  const window_internal::Offer offer = {
      source, static_cast<std::byte*>(base), static_cast<size_t>(size),
      disp_unit, flavor == MPI_WIN_FLAVOR_SHARED && !allows_gaps};
  PCOMM_ASSIGN_OR_RETURN(win->window, Unlocked([&] {
                           return Window::Open(*comm.core, offer,
                                               CombinerOfCode, DefaultWait());
                         }));
  win->errhandler = Ref(*Find<Errhandler>(MPI_ERRORS_ARE_FATAL));
  win->group = comm.local;
  win->epochs.on_each.resize(comm.size);
  win->base = win->window->PartOf(comm.rank).address;
  win->size = size;
  Return(win->disp_unit, disp_unit).IgnoreError();
  win->flavor = flavor;
  return win;
}

absl::Status CheckDynamic(const Win& win) {
  if (win.flavor == MPI_WIN_FLAVOR_DYNAMIC) return absl::OkStatus();
  return Error(MPI_ERR_RMA_FLAVOR,
               "MPI_Win_create_dynamic has not made that window");
}

}  // namespace

absl::Status WinCreate(void* base, MPI_Aint size, MPI_Aint disp_unit,
                       const Info* info, Comm& comm, MPI_Win& handle,
                       int flavor = MPI_WIN_FLAVOR_CREATE) {
  handle = MPI_WIN_NULL;
  PCOMM_ASSIGN_OR_RETURN(const Ref<Win> win,
                         NewWin(flavor, base, size, disp_unit, info, comm));
  handle = Publish(*win);
  return absl::OkStatus();
}

absl::Status WinCreateDynamic(const Info* info, Comm& comm, MPI_Win& handle) {
  return WinCreate(MPI_BOTTOM, 0, 1, info, comm, handle,
                   MPI_WIN_FLAVOR_DYNAMIC);
}

absl::Status WinAllocate(MPI_Aint size, MPI_Aint disp_unit, const Info* info,
                         Comm& comm, void* baseptr, MPI_Win& handle,
                         int flavor = MPI_WIN_FLAVOR_ALLOCATE) {
  PCOMM_RETURN_IF_ERROR(CheckArray(baseptr, 1, "baseptr"));
  PCOMM_RETURN_IF_ERROR(
      WinCreate(nullptr, size, disp_unit, info, comm, handle, flavor));
  *static_cast<void**>(baseptr) = Find<Win>(handle)->base;
  return absl::OkStatus();
}

// A window that a failed rank has broken is freed all the same.
absl::Status WinFree(MPI_Win& handle) {
  PCOMM_ASSIGN_OR_RETURN(Win* const found, FindToFree<Win>(handle));
  const Ref<Win> win(*found);
  absl::Status status = CheckNoEpoch(win->epochs);
  if (status.ok()) status = DeleteAttributes(*win);
  if (status.ok()) {
    status = OnWindow([&] { return win->window->Close(DefaultWait()); });
    Retire(*win);
    handle = MPI_WIN_NULL;
  }
  if (!status.ok()) Blame(win.get());
  return status;
}

absl::Status WinAttach(Win& win, void* base, MPI_Aint size) {
  PCOMM_RETURN_IF_ERROR(CheckDynamic(win));
  PCOMM_RETURN_IF_ERROR(CheckWindowMemory(base, size, /*is_given=*/true));
  const absl::Status status = win.window->attachments().Attach(
      {static_cast<std::byte*>(base), static_cast<size_t>(size)});
  return status.ok() ? status : NewError(MPI_ERR_RMA_ATTACH, status.message());
}

absl::Status WinDetach(Win& win, const void* base) {
  PCOMM_RETURN_IF_ERROR(CheckDynamic(win));
  if (win.window->attachments().Detach(base)) return absl::OkStatus();
  return Error(MPI_ERR_BASE, "no attached memory begins at that address");
}

// Questions.

// A part that this rank cannot load from has no size.
template <typename Unit>
absl::Status WinSharedQuery(const Win& win, int rank, MPI_Aint& size,
                            Unit& disp_unit, void* baseptr) {
  PCOMM_RETURN_IF_ERROR(win.CheckRank(rank));
  PCOMM_RETURN_IF_ERROR(CheckArray(baseptr, 1, "baseptr"));
  if (win.flavor == MPI_WIN_FLAVOR_DYNAMIC)
    return Error(MPI_ERR_RMA_FLAVOR, "a dynamic window shares no memory");
  if (rank == MPI_PROC_NULL) {
    rank = 0;
    while (rank + 1 < win.group->size() && win.window->PartOf(rank).size == 0)
      ++rank;
  }
  const window_internal::Part& part = win.window->PartOf(rank);
  size = part.address == nullptr ? 0 : static_cast<MPI_Aint>(part.size);
  *static_cast<void**>(baseptr) = part.address;
  return Return(disp_unit, part.unit);
}

absl::Status WinGetAttr(Win& win, int keyval, void* result, int& flag) {
  PCOMM_RETURN_IF_ERROR(CheckArray(result, 1, "attribute_val"));
  const std::pair<int, void*> predefined[] = {
      {MPI_WIN_BASE, win.base},
      {MPI_WIN_SIZE, &win.size},
      {MPI_WIN_DISP_UNIT, &win.disp_unit},
      {MPI_WIN_CREATE_FLAVOR, &win.flavor},
      {MPI_WIN_MODEL, &win.model}};
  for (const auto& [key, value] : predefined) {
    if (key != keyval) continue;
    *static_cast<void**>(result) = value;
    return Return(flag, 1);
  }
  return GetAttr(win, keyval, result, flag);
}

absl::Status WinGetGroup(const Win& win, MPI_Group& group) {
  group = Publish(*win.group);
  return absl::OkStatus();
}

absl::Status WinSetInfo(Win& win, const Info* info) {
  TakeWindowHints(win, info, /*is_new=*/false);
  return absl::OkStatus();
}

absl::Status WinGetInfo(const Win& win, MPI_Info& info_used) {
  info_used = PublishInfo(win.hints.entries);
  return absl::OkStatus();
}

}  // namespace pcomm::mpi_internal
