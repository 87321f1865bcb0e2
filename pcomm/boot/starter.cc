#include "pcomm/boot/starter.h"

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/boot/heritage.h"
#include "pcomm/boot/launcher/client.h"
#include "pcomm/boot/pmi/pmi.h"
#include "pcomm/boot/pmix/pmix.h"
#include "pcomm/boot/rendezvous/rendezvous.h"

namespace pcomm::internal {
namespace {

constexpr int kDefaultMasterPort = 29500;  // PyTorch uses it too.
constexpr size_t kMaxJobIdSize = 255;

// Returns an empty text if the variable is unset.
std::string_view ValueOf(const char* variable) {
  const char* value = std::getenv(variable);
  return absl::StripAsciiWhitespace(value == nullptr ? "" : value);
}

bool IsSet(const char* variable) { return !ValueOf(variable).empty(); }

absl::StatusOr<int> NumberIn(const char* variable, int least, int most) {
  int number = 0;
  if (absl::SimpleAtoi(ValueOf(variable), &number) && number >= least &&
      number <= most) {
    return number;
  }
  return absl::InvalidArgumentError(absl::StrCat(
      variable, " must be a number from ", least, " to ", most, ", but it is ",
      IsSet(variable) ? Quoted(ValueOf(variable)) : "unset"));
}

Bootstrap Alone() {
  return {.rank = 0, .size = 1, .all_gather = [](auto mine, auto all) {
            std::ranges::copy(mine, all.begin());
            return absl::OkStatus();
          }};
}

absl::StatusOr<Bootstrap> BootstrapFromVariables(const Settings& settings) {
  rendezvous::Plan plan;
  PCOMM_ASSIGN_OR_RETURN(plan.size,
                         NumberIn("WORLD_SIZE", 1, rendezvous::kMaxRanks));
  PCOMM_ASSIGN_OR_RETURN(plan.rank, NumberIn("RANK", 0, plan.size - 1));
  if (plan.size == 1) return Alone();
  plan.address = ValueOf("MASTER_ADDR");
  if (plan.address.empty()) {
    return absl::InvalidArgumentError(
        "RANK and WORLD_SIZE are set, so MASTER_ADDR must name rank 0's host");
  }
  if (std::ranges::count(plan.address, ':') == 1) {
    return absl::InvalidArgumentError(
        absl::StrCat("MASTER_ADDR cannot be ", Quoted(plan.address),
                     ": the port belongs in MASTER_PORT"));
  }
  if (plan.address.starts_with('[') && plan.address.ends_with(']')) {
    plan.address = plan.address.substr(1, plan.address.size() - 2);
  }
  int master_port = kDefaultMasterPort;
  if (IsSet("MASTER_PORT")) {
    PCOMM_ASSIGN_OR_RETURN(master_port, NumberIn("MASTER_PORT", 1, UINT16_MAX));
  }
  plan.ports = settings.port == 0
                   ? rendezvous::PortsBeside(master_port)
                   : rendezvous::Ports{settings.port, settings.port};
  if (settings.job_id.size() > kMaxJobIdSize) {
    return absl::InvalidArgumentError(
        absl::StrCat("PCOMM_JOB_ID has ", settings.job_id.size(),
                     " bytes, but the limit is ", kMaxJobIdSize));
  }
  // TORCHELASTIC_RESTART_COUNT is left out, as each node counts it for itself.
  plan.job = absl::StrCat(master_port, "\n", ValueOf("TORCHELASTIC_RUN_ID"),
                          "\n", settings.job_id);
  return rendezvous::Begin(plan, settings.join_timeout);
}

absl::StatusOr<Bootstrap> BootstrapFromPmiVariables(const Settings& settings) {
  PmiPlace place;
  PCOMM_ASSIGN_OR_RETURN(place.socket, NumberIn("PMI_FD", 0, INT_MAX));
  PCOMM_ASSIGN_OR_RETURN(place.size, NumberIn("PMI_SIZE", 1, INT_MAX));
  PCOMM_ASSIGN_OR_RETURN(place.rank, NumberIn("PMI_RANK", 0, place.size - 1));
  // A job of one needs no socket, and its MPI library may have closed that.
  if (place.size == 1) return Alone();
  return BootstrapFromPmi(place, settings.join_timeout);
}

// A task of mpirun or srun may start workers of its own, as torchrun does. They
// inherit its PMIx rank, and are told their real one by variables. Variables
// that count no more ranks than the launcher has tasks were set further out.
bool IsWorkerOfATask() {
  if (IsSet("TORCHELASTIC_RUN_ID")) return true;
  int tasks = 1;
  for (const char* variable :
       {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (int size = 0; absl::SimpleAtoi(ValueOf(variable), &size)) {
      tasks = size;
      break;
    }
  }
  int workers = 0;
  return IsSet("RANK") && absl::SimpleAtoi(ValueOf("WORLD_SIZE"), &workers) &&
         workers > tasks;
}

// Its ranks would each take themselves for a whole job, and nobody would know.
absl::Status CheckForUnknownLauncher() {
  if (IsSet("PMI_PORT") && IsSet("PMI_ID")) {
    return absl::FailedPreconditionError(
        "the launcher offers PMI_PORT, but pcomm needs PMI_FD; start it "
        "without -pmi-port");
  }
  for (const char* variable :
       {"SLURM_STEP_NUM_TASKS", "PMI_SIZE", "OMPI_COMM_WORLD_SIZE"}) {
    if (int size = 0; absl::SimpleAtoi(ValueOf(variable), &size) && size > 1) {
      return absl::FailedPreconditionError(absl::StrCat(
          variable, " says that this is one of ", size,
          " ranks, but their launcher offers no PMIx or PMI_FD; use `srun "
          "--mpi=pmix`, "
          "pass a Bootstrap, or set RANK, WORLD_SIZE and MASTER_ADDR (RANK=0 "
          "WORLD_SIZE=1 for a job of one)"));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Bootstrap> BootstrapFromStarter(const Settings& settings) {
  const Heritage inherited = ClaimLaunchersVariables();
  if (!inherited.own_launcher) {
    PCOMM_ASSIGN_OR_RETURN(std::optional<Bootstrap> launched,
                           BootstrapFromLauncher(settings.join_timeout));
    if (launched) return *std::move(launched);
  }
  // Either mpirun may run under srun, whose variables its ranks then have too.
  if (!inherited.pmi && IsSet("PMI_FD") && !IsSet("OMPI_COMM_WORLD_SIZE") &&
      !IsWorkerOfATask()) {
    return BootstrapFromPmiVariables(settings);
  }
  if (!inherited.pmix && IsSet("PMIX_NAMESPACE") && IsSet("PMIX_RANK") &&
      !IsWorkerOfATask()) {
    return BootstrapFromPmix(PmixLibraryFor(settings), settings.join_timeout);
  }
  // One of the three alone may well mean something else.
  if (!inherited.variables &&
      IsSet("RANK") + IsSet("WORLD_SIZE") + IsSet("MASTER_ADDR") > 1) {
    return BootstrapFromVariables(settings);
  }
  if (!inherited.any()) PCOMM_RETURN_IF_ERROR(CheckForUnknownLauncher());
  return Alone();
}

int ApplicationNumber() {
  return PmiApplicationNumber().value_or(
      NumberIn("PCOMM_APPNUM", 0, INT_MAX).value_or(0));
}

void AnnounceAbort(int exit_code) {
  if (!ClaimLaunchersVariables().own_launcher)
    AnnounceAbortToLauncher().IgnoreError();
  AbortThroughPmi(exit_code);
}

std::string PmixLibraryFor(const Settings& settings) {
  if (!settings.pmix_library.empty()) return settings.pmix_library;
  constexpr char kName[] = "libpmix.so.2";
  // Open MPI 5 says where its libraries are, but does not tell the loader.
  const std::string own = absl::StrCat(ValueOf("OMPI_LIBDIR_LOC"), "/", kName);
  return IsSet("OMPI_LIBDIR_LOC") && access(own.c_str(), R_OK) == 0 ? own
                                                                    : kName;
}

}  // namespace pcomm::internal
