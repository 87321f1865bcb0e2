// This file starts and ends MPI, and has the rest of chapters 9 and 11.

#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <string>
#include <string_view>
#include <thread>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "mpi.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/boot/settings.h"
#include "pcomm/boot/starter.h"
#include "pcomm/mpi/arguments.h"
#include "pcomm/mpi/attributes.h"
#include "pcomm/mpi/call.h"
#include "pcomm/mpi/collective_call.h"
#include "pcomm/mpi/comm.h"
#include "pcomm/mpi/failures.h"
#include "pcomm/mpi/info.h"
#include "pcomm/mpi/process.h"
#include "pcomm/mpi/request.h"
#include "pcomm/mpi/send_buffer.h"
#include "pcomm/mpi/test_hooks.h"

namespace pcomm::mpi_internal {
namespace {

using internal::JobState;

struct Environment {
  // These are null while MPI runs in the job of a pcomm_test's TEST.
  internal::Handle<GroupState> own_world;
  internal::Handle<JobState> own_job;

  // A TEST may drop its Job while MPI still runs in it, so MPI has a handle of
  // its own.
  internal::Handle<JobState> job_of_test;

  bool has_run_in_a_test = false;
  int thread_level = MPI_THREAD_SINGLE;
  std::thread::id main_thread;
  WaitOptions default_wait;
};

Environment& ThisEnvironment() {
  static auto* const environment = new Environment();
  return *environment;
}

bool RunsInATest() {
  return ThisProcess().stage == Stage::kInitialized &&
         ThisEnvironment().own_job == nullptr;
}

absl::Status Begin(JobState& job, GroupState& world, int thread_level) {
  Environment& environment = ThisEnvironment();
  environment.thread_level = thread_level;
  environment.main_thread = std::this_thread::get_id();
  PCOMM_RETURN_IF_ERROR(OpenComms(world));
  if (const internal::Settings settings = internal::ValidSettings({}, environ);
      settings.check)
    PCOMM_RETURN_IF_ERROR(check::Open(world, settings.check_seed));
  Find<Info>(MPI_INFO_ENV)->entries = {
      {"maxprocs", absl::StrCat(World().size)},
      {"mpi_memory_alloc_kinds", "mpi,system"}};
  Process& process = ThisProcess();
  process.job = &job;
  process.default_wait = &environment.default_wait;
  process.has_threads = thread_level == MPI_THREAD_MULTIPLE;
  process.stage = Stage::kInitialized;
  return absl::OkStatus();
}

// Ends all that the program may have left under way. Nobody leaves before all
// have come, since until then a rank may still have to answer.
absl::Status End() {
  PCOMM_RETURN_IF_ERROR(DeleteAttributes(Self()));
  PCOMM_RETURN_IF_ERROR(DeleteAttributes(World()));
  absl::Status status =
      check::is_on ? check::MeetToFinalize() : absl::OkStatus();
  const absl::Status leftovers =
      check::is_on ? check::Close() : absl::OkStatus();
  if (status.ok()) status = AwaitSurvivors(World());
  status.Update(leftovers);
  SendBufferOfProcess() = {};
  DropDisownedRequests();
  ThisProcess().stage = Stage::kFinalized;
  return status;
}

absl::Status BeginTest(JobState& job, GroupState& world) {
  const Call call("MPI_Init", Call::kAnytime);
  if (ThisProcess().stage == Stage::kInitialized) return absl::OkStatus();
  ThisEnvironment().has_run_in_a_test = true;
  World().errhandler = Self().errhandler =
      Ref(*Find<Errhandler>(MPI_ERRORS_ARE_FATAL));
  ThisEnvironment().job_of_test = AdoptRuntime(RuntimeOf(job));
  return Begin(*ThisEnvironment().job_of_test, world, MPI_THREAD_MULTIPLE);
}

absl::Status EndTest() {
  const Call call("MPI_Finalize", Call::kAnytime);
  // Between two tests a rank waits outside MPI, where it could not help the
  // others.
  if (!RunsInATest())
    return ThisProcess().stage == Stage::kInitialized
               ? Barrier(World(), Form::Blocking())
               : absl::OkStatus();
  absl::Status status = End();
  CloseComms();
  return status;
}

void SayLastWords(std::string_view words) {
  const std::string rank = ThisProcess().stage == Stage::kNew
                               ? ""
                               : absl::StrCat("rank ", World().rank, ": ");
  absl::FPrintF(stderr, "pcomm: %s%s\n", rank, words);
  std::fflush(nullptr);
}

[[gnu::constructor]] void OfferTestHooks() {
  test_hooks = {BeginTest, EndTest};
}

}  // namespace

void EndJob(std::string_view why, int exit_code) {
  SayLastWords(why);
  // The program's exit handlers might call MPI, and wait for the other ranks.
  _exit(exit_code);
}

int* PredefinedAttribute(int keyval) {
  static std::array<std::pair<int, int>, 6> values = {
      {{MPI_TAG_UB, std::numeric_limits<int>::max()},
       {MPI_HOST, MPI_PROC_NULL},
       {MPI_IO, MPI_ANY_SOURCE},
       {MPI_WTIME_IS_GLOBAL, 0},
       {MPI_APPNUM, internal::ApplicationNumber()},
       {MPI_UNIVERSE_SIZE, World().size}}};
  if (keyval == MPI_LASTUSEDCODE) return &LastUsedCode();
  const auto found =
      std::ranges::find(values, keyval, &std::pair<int, int>::first);
  return found == values.end() ? nullptr : &found->second;
}

absl::Status InitThread(int required, int& provided) {
  Environment& environment = ThisEnvironment();
  if (RunsInATest()) return Return(provided, environment.thread_level);
  if (ThisProcess().stage == Stage::kInitialized ||
      (ThisProcess().stage == Stage::kFinalized &&
       !environment.has_run_in_a_test)) {
    return Error(MPI_ERR_OTHER, "MPI has been initialized before");
  }
  provided = std::clamp(required, MPI_THREAD_SINGLE, MPI_THREAD_MULTIPLE);
  PCOMM_ASSIGN_OR_RETURN(environment.own_job, internal::JoinJob({}));
  environment.own_world = MakeWorld(*environment.own_job);
  return Begin(*environment.own_job, *environment.own_world, provided);
}

absl::Status Init() {
  int provided = 0;
  return InitThread(MPI_THREAD_SINGLE, provided);
}

absl::Status Finalize() {
  Environment& environment = ThisEnvironment();
  if (environment.has_run_in_a_test && environment.own_job == nullptr)
    return absl::OkStatus();
  if (ThisProcess().stage != Stage::kInitialized)
    return Error(MPI_ERR_OTHER,
                 "MPI is not initialized, or is finalized already");
  absl::Status status = End();
  if (ThisProcess().stage != Stage::kFinalized) return status;
  // Programs commonly send messages that nobody receives, which is no reason to
  // fail.
  Leave(environment.own_job.get(), DefaultWait()).IgnoreError();
  CloseComms();
  environment.own_job.reset();
  environment.own_world.reset();
  return status;
}

absl::Status Initialized(int& flag) {
  return Return(flag, ThisProcess().stage == Stage::kNew ? 0 : 1);
}

absl::Status Finalized(int& flag) {
  return Return(flag, ThisProcess().stage == Stage::kFinalized ? 1 : 0);
}

absl::Status Abort(int errorcode) {
  SayLastWords(
      absl::StrCat("MPI_Abort was called with error code ", errorcode));
  // An exit code of 0 would not make the launcher end the other ranks.
  const int exit_code = errorcode % 256 == 0 ? 1 : errorcode;
  internal::AnnounceAbort(exit_code);
  _exit(exit_code);
}

absl::Status QueryThread(int& provided) {
  return Return(provided, ThisEnvironment().thread_level);
}

absl::Status IsThreadMain(int& flag) {
  return Return(
      flag,
      std::this_thread::get_id() == ThisEnvironment().main_thread ? 1 : 0);
}

absl::Status GetVersion(int& version, int& subversion) {
  version = MPI_VERSION;
  return Return(subversion, MPI_SUBVERSION);
}

absl::Status AbiGetVersion(int& abi_major, int& abi_minor) {
#ifdef MPI_ABI_VERSION
  abi_major = MPI_ABI_VERSION;
  return Return(abi_minor, MPI_ABI_SUBVERSION);
#else
  abi_major = -1;
  return Return(abi_minor, -1);
#endif
}

absl::Status AbiGetInfo(MPI_Info& info) {
  info = PublishInfo({{"mpi_aint_size", absl::StrCat(sizeof(MPI_Aint))},
                      {"mpi_count_size", absl::StrCat(sizeof(MPI_Count))},
                      {"mpi_offset_size", absl::StrCat(sizeof(MPI_Offset))}});
  return absl::OkStatus();
}

// The standard ABI's library has no Fortran bindings to tell of.
absl::Status AbiGetFortranInfo(MPI_Info& info) {
  info = MPI_INFO_NULL;
  return absl::OkStatus();
}

absl::Status GetLibraryVersion(char* version, int& resultlen) {
  const std::string text =
      absl::StrCat("pcomm, MPI ", MPI_VERSION, ".", MPI_SUBVERSION);
  return CopyText(text, version, MPI_MAX_LIBRARY_VERSION_STRING, resultlen);
}

absl::Status GetProcessorName(char* name, int& resultlen) {
  std::array<char, MPI_MAX_PROCESSOR_NAME> host = {};
  if (gethostname(host.data(), host.size() - 1) != 0)
    return internal::SystemError("read the host's name");
  return CopyText(host.data(), name, MPI_MAX_PROCESSOR_NAME, resultlen);
}

absl::Status GetHwResourceInfo(MPI_Info& hw_info) {
  hw_info = PublishInfo({});
  return absl::OkStatus();
}

absl::Status AllocMem(MPI_Aint size, void* baseptr) {
  PCOMM_RETURN_IF_ERROR(CheckArray(baseptr, 1, "baseptr"));
  if (size < 0)
    return Error(MPI_ERR_ARG, "size is ", size, ", which is negative");
  constexpr size_t kAlignment = 64;
  void* const memory =
      std::aligned_alloc(kAlignment, (size / kAlignment + 1) * kAlignment);
  if (memory == nullptr)
    return Error(MPI_ERR_NO_MEM, "there is no memory for ", size, " bytes");
  *static_cast<void**>(baseptr) = memory;
  return absl::OkStatus();
}

absl::Status FreeMem(void* base) {
  std::free(base);
  return absl::OkStatus();
}

double Wtime() {
  return std::chrono::duration<double>(
             std::chrono::steady_clock::now().time_since_epoch())
      .count();
}

double Wtick() {
  return std::chrono::duration<double>(std::chrono::steady_clock::duration(1))
      .count();
}

// This is for a profiler to define.
absl::Status Pcontrol() { return absl::OkStatus(); }

}  // namespace pcomm::mpi_internal

// The ABIs name these objects.

namespace {
std::array<MPI_Fint, 4> named_places;
}  // namespace

MPI_Fint* MPI_F_STATUS_IGNORE = &named_places[0];
MPI_Fint* MPI_F_STATUSES_IGNORE = &named_places[1];

#ifndef MPI_ABI_VERSION
int* const MPI_UNWEIGHTED = &named_places[2];
int* const MPI_WEIGHTS_EMPTY = &named_places[3];

int MPIR_Dup_fn(MPI_Comm /*comm*/, int /*keyval*/, void* /*extra_state*/,
                void* in, void* out, int* flag) {
  *static_cast<void**>(out) = in;
  *flag = 1;
  return MPI_SUCCESS;
}
#endif
