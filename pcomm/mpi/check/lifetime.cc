// This file starts and ends the checks, and reports what the program has left
// at the end.

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "mpi.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/mpi/check/claim.h"
#include "pcomm/mpi/check/deadlock.h"
#include "pcomm/mpi/check/hooks.h"
#include "pcomm/mpi/check/ledger.h"
#include "pcomm/mpi/check/plan.h"
#include "pcomm/mpi/check/report.h"
#include "pcomm/mpi/check/roll_call.h"
#include "pcomm/mpi/check/variation.h"
#include "pcomm/mpi/datatype.h"
#include "pcomm/mpi/errhandler.h"
#include "pcomm/mpi/info.h"
#include "pcomm/mpi/io/file.h"
#include "pcomm/mpi/messages.h"
#include "pcomm/mpi/one_sided/win.h"
#include "pcomm/mpi/op.h"

namespace pcomm::mpi_internal::check {
namespace {

// An entry may outlive its object, but is replaced before another object at
// that address gets a handle. Under AddressSanitizer, a flat map of one such
// large entry would poison it when it is cleared, and a prebuilt Abseil would
// never lift that.
absl::node_hash_map<const Object*, Caller>& Makers() {
  static auto* const makers = new absl::node_hash_map<const Object*, Caller>();
  return *makers;
}

// Counts what the program has left, for each call that has made some of it.
class Leftovers {
 public:
  template <typename T, typename Filter>
  void AddAll(const char* noun, Filter is_meant) {
    for (Object* const object : table_of<T>.value.objects()) {
      const auto maker = Makers().find(object);
      if (maker == Makers().end() || object->handles() == 0 ||
          !is_meant(static_cast<T&>(*object)))
        continue;
      const auto& [function, site] = maker->second;
      ++counts_[{noun, std::string(function.view()), site.module, site.offset}];
    }
  }

  template <typename... T>
  void AddAllOfKinds() {
    (AddAll<T>(T::kName, [](const T& /*object*/) { return true; }), ...);
  }

  std::vector<std::string> Lines() const {
    std::vector<std::string> lines;
    for (const auto& [maker, count] : counts_) {
      const auto& [noun, function, module, offset] = maker;
      lines.push_back(absl::StrCat(count, " x ", noun, " from ",
                                   WordsFor(Step{function, {module, offset}})));
    }
    return lines;
  }

 private:
  std::map<std::tuple<std::string, std::string, uint64_t, uint64_t>, size_t>
      counts_;
};

absl::Status ReportLeftovers() {
  Leftovers objects;
  objects
      .AddAllOfKinds<Comm, Datatype, Errhandler, File, Group, Info, Op, Win>();
  objects.AddAll<Request>("persistent request", [](const Request& request) {
    return !request.is_active();
  });
  if (const auto lines = objects.Lines(); !lines.empty())
    ReportWarning("objects are not freed at MPI_Finalize", lines);

  // After a failure, a program may have no way to end them.
  if (!GoneMembers(*World().core).empty()) return absl::OkStatus();
  Leftovers unfinished;
  unfinished.AddAll<Request>(
      "request", [](const Request& request) { return request.is_active(); });
  unfinished.AddAllOfKinds<Message>();
  const auto lines = unfinished.Lines();
  return lines.empty()
             ? absl::OkStatus()
             : ReportError(MPI_ERR_REQUEST,
                           "operations are not completed at MPI_Finalize; a "
                           "wait or a receive is missing",
                           lines);
}

// This is the process that has yet to call MPI_Finalize, if any. A forked child
// need not.
constinit pid_t unfinalized = 0;

// A program may call MPI_Finalize from an exit handler, so this runs after all
// of those.
[[gnu::destructor(101)]] void ReportMissingFinalize() {
  if (unfinalized != getpid()) return;
  ReportError(MPI_ERR_OTHER, "the program ends without MPI_Finalize", {})
      .IgnoreError();
  std::fflush(nullptr);
  if (World().errhandler->is_fatal) _exit(1);
}

}  // namespace

absl::Status Open(GroupState& world, std::optional<uint64_t> seed) {
  PCOMM_RETURN_IF_ERROR(StartWatching(world));
  SetSeed(seed);
  unfinalized = getpid();
  // A program that fails has a reason of its own, and keeps its exit code.
  [[maybe_unused]] static const int registered = on_exit(
      [](int code, void* /*argument*/) {
        if (code != 0) unfinalized = 0;
      },
      nullptr);
  is_on = true;
  return absl::OkStatus();
}

void NoteHandle(const Object& object) {
  if (object.handles() == 0 && !object.is_predefined())
    Makers()[&object] = CurrentCaller();
}

absl::Status MeetToFinalize() {
  unfinalized = 0;
  PCOMM_RETURN_IF_ERROR(TheLedger().AwaitKeptSends());
  return Collectively(Meeting(World()), Form::Blocking(), absl::OkStatus);
}

absl::Status Close() {
  TheLedger().SweepFreed();
  absl::Status status = ReportLeftovers();
  // The operations look for the ledger as they go.
  const Ledger ended = std::exchange(TheLedger(), {});
  Makers().clear();
  Claim::ForgetAll();
  StopWatching();
  is_on = false;
  return status;
}

}  // namespace pcomm::mpi_internal::check
