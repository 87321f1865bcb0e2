#include "testing/sim/simulator.h"

#include <array>
#include <chrono>
#include <memory>
#include <random>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "pcomm/base/errors.h"
#include "pcomm/core/job.h"
#include "pcomm/runtime/runtime.h"
#include "pcomm/telemetry/wait_description.h"
#include "testing/sim/faults.h"
#include "testing/sim/scheduler.h"
#include "testing/sim/sim_carrier.h"
#include "testing/sim/sim_platform.h"

namespace pcomm::testing {
namespace {

using internal::Fabric;
using internal::Faults;
using internal::Medium;
using internal::Nanos;
using internal::Runtime;
using internal::Scheduler;
using internal::SimMachine;

constexpr int kMaxRanks = 1024;
constexpr int kMaxFaults = 1024;
constexpr absl::Duration kLongestSpan = absl::Hours(24 * 365);

// Where the transport is forced to UCX, each rank is a host of its own.
int CountHosts(const SimulationOptions& options) {
  return options.transport >= Transport::kUcx ? options.ranks : options.hosts;
}

absl::Status CheckCount(int count, const char* what, int least, int most) {
  if (count >= least && count <= most) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("this simulation cannot have ",
                                                 count, " ", what, ", but ",
                                                 least, " to ", most));
}

absl::Status Check(const SimulationOptions& options) {
  PCOMM_RETURN_IF_ERROR(CheckCount(options.ranks, "ranks", 1, kMaxRanks));
  PCOMM_RETURN_IF_ERROR(CheckCount(options.hosts, "hosts", 1, options.ranks));
  PCOMM_RETURN_IF_ERROR(CheckCount(options.kills, "kills", 0, options.ranks));
  PCOMM_RETURN_IF_ERROR(
      CheckCount(options.partitions, "partitions", 0, kMaxFaults));
  PCOMM_RETURN_IF_ERROR(
      CheckCount(options.shortages, "shortages", 0, kMaxFaults));
  for (const absl::Duration span :
       {options.host_timeout, options.latency, options.faults_within,
        options.time_limit}) {
    if (span < absl::Nanoseconds(1) || span > kLongestSpan) {
      return absl::InvalidArgumentError(absl::StrCat(
          "a simulation's times must be from a nanosecond to a year, not ",
          absl::FormatDuration(span)));
    }
  }
  if (options.timeout < absl::ZeroDuration()) {
    return absl::InvalidArgumentError("the timeout must not be negative");
  }
  if (options.transport == Transport::kShm && options.hosts > 1) {
    return absl::InvalidArgumentError("the transport shm cannot span hosts");
  }
  if (options.partitions > 0 && CountHosts(options) == 1) {
    return absl::InvalidArgumentError("a partition needs two hosts or more");
  }
  return absl::OkStatus();
}

std::vector<int> HostsOfRanks(const SimulationOptions& options) {
  std::vector<int> hosts(options.ranks);
  for (int rank = 0; rank < options.ranks; ++rank) {
    hosts[rank] = rank * CountHosts(options) / options.ranks;
  }
  return hosts;
}

// Without jitter, every call takes the lock and every wait sleeps at once, so
// that the time of a run does not depend on the seed.
SimMachine DrawMachine(const SimulationOptions& options) {
  if (!options.jitter) return {};
  // Every turn of a spin is simulated, so these are far shorter than a real
  // rank's. They lie around the usual latency, so that waits end in each phase.
  using std::chrono::microseconds;
  constexpr std::array kSpins = {microseconds(0), microseconds(1),
                                 microseconds(2), microseconds(8)};
  constexpr std::array kYields = {microseconds(0), microseconds(2)};
  std::mt19937_64 random(~options.seed);
  const Nanos spin = kSpins[random() % kSpins.size()];
  const Nanos yield = kYields[random() % kYields.size()];
  return {.jitter = true,
          .has_asymmetric_fences = random() % 4 != 0,
          .pacing = {spin, spin + yield}};
}

std::vector<Rank> AsRanks(const std::vector<int>& numbers) {
  return std::vector<Rank>(numbers.begin(), numbers.end());
}

class Simulation {
 public:
  Simulation(const SimulationOptions& options,
             const std::function<absl::Status(Job&)>& program)
      : options_(options),
        program_(program),
        machine_(DrawMachine(options)),
        scheduler_(std::make_shared<Scheduler>(options.seed)),
        hosts_(HostsOfRanks(options)),
        faults_(std::make_shared<Faults>(
            scheduler_, hosts_,
            absl::ToChronoNanoseconds(options.faults_within),
            absl::ToChronoNanoseconds(options.host_timeout))),
        tallies_(std::make_shared<internal::Tallies>(options.ranks)),
        local_(NewFabric(Medium::kSharedMemory)),
        remote_(NewFabric(RemoteMedium())),
        ranks_(options.ranks) {}

  absl::StatusOr<SimulationReport> Run() {
    for (int rank = 0; rank < options_.ranks; ++rank) {
      PCOMM_ASSIGN_OR_RETURN(Scheduler::Thread* const thread,
                             scheduler_->Spawn([this, rank] { Live(rank); }));
      // The job's lock is biased to the thread that makes the runtime.
      Scheduler::ActAs(*thread,
                       [&] { ranks_[rank].runtime = NewRuntime(rank); });
    }
    faults_->PlanKills(options_.kills, [this](int rank) { return Kill(rank); });
    faults_->PlanPartitions(options_.partitions,
                            [this] { NoticePartitions(*remote_); });
    faults_->PlanShortages(options_.shortages);

    const Nanos limit = absl::ToChronoNanoseconds(options_.time_limit);
    const Scheduler::Halt halt = scheduler_->Run(limit);
    if (halt != Scheduler::Halt::kFinished) {
      Fail(Explain(halt));
      // Their calls now fail, so they return and free what they hold.
      for (int rank = 0; rank < options_.ranks; ++rank) Kill(rank);
      scheduler_->Run(2 * limit);
    }
    PCOMM_RETURN_IF_ERROR(first_failure_);
    return SimulationReport{
        .elapsed = absl::FromChrono(scheduler_->now()),
        .killed = AsRanks(faults_->killed()),
        .cut_off = AsRanks(faults_->PartedFrom(0)),
        .short_of_memory = AsRanks(faults_->short_of_memory()),
        .bytes_sent = tallies_->bytes_written,
        .control_messages = tallies_->frames,
        .connections = tallies_->connections};
  }

 private:
  struct Process {
    std::shared_ptr<Runtime> runtime;  // Until its program has returned.
    bool killed = false;
  };

  Medium RemoteMedium() {
    if (options_.transport == Transport::kUcxPut) return Medium::kPuts;
    if (options_.transport == Transport::kUcxChunked) return Medium::kChunks;
    return scheduler_->Below(2) == 0 ? Medium::kPuts : Medium::kChunks;
  }

  std::shared_ptr<Fabric> NewFabric(Medium medium) {
    // An odd seed stands for a kernel that lets no rank read another's memory.
    const bool has_leases =
        medium == Medium::kSharedMemory && options_.seed % 2 == 0;
    return std::make_shared<Fabric>(
        Fabric{scheduler_, faults_, medium,
               absl::ToChronoNanoseconds(options_.latency), options_.jitter,
               has_leases, std::vector<internal::SimCarrier*>(options_.ranks),
               tallies_});
  }

  std::shared_ptr<Runtime> NewRuntime(int rank) {
    internal::EngineSetup setup;
    setup.rank = rank;
    setup.job_id = options_.seed | 1;
    setup.default_timeout = options_.timeout;
    setup.memory_budget = options_.memory_budget;
    setup.unexpected_budget = options_.unexpected_budget;
    setup.platform =
        std::make_unique<internal::SimPlatform>(scheduler_, machine_);
    for (const auto& fabric : {local_, remote_}) {
      setup.carriers.push_back(NewSimCarrier(fabric, rank, *setup.platform));
    }
    setup.routes.reserve(options_.ranks);
    setup.hosts.reserve(options_.ranks);
    for (int peer = 0; peer < options_.ranks; ++peer) {
      setup.routes.push_back(hosts_[peer] == hosts_[rank] ? 0 : 1);
      setup.hosts.push_back(peer > 0 && hosts_[peer] == hosts_[peer - 1]
                                ? setup.hosts.back()
                                : peer);
    }
    return Runtime::Create(std::move(setup));
  }

  void Live(int rank) {
    Process& process = ranks_[rank];
    {
      // As in Join, the progress thread may run before the Job is made.
      absl::Status status;
      if (options_.progress_thread) {
        status = process.runtime->StartProgressThread();
      }
      Job job = internal::Access::Make<Job>(AdoptRuntime(process.runtime));
      if (status.ok()) status = program_(job);
      if (status.ok()) status = LeaveUnlessGone(*process.runtime);
      if (!process.killed) {
        Fail(internal::InContext(absl::StrCat("rank ", rank, " failed"),
                                 status));
      }
    }
    process.runtime.reset();
  }

  // The program may have moved its Job away, so this goes by the runtime.
  static absl::Status LeaveUnlessGone(Runtime& runtime) {
    const internal::Call call(runtime);
    return call->status().ok() ? call->Leave(WaitOptions()) : absl::OkStatus();
  }

  bool Kill(int rank) {
    Process& process = ranks_[rank];
    if (process.runtime == nullptr || std::exchange(process.killed, true)) {
      return false;
    }
    process.runtime->Abandon();
    return true;
  }

  void Fail(const absl::Status& status) {
    if (status.ok() || !first_failure_.ok()) return;
    std::string context = absl::StrCat("simulation with seed ", options_.seed);
    if (!faults_->history().empty()) {
      absl::StrAppend(&context, " (", absl::StrJoin(faults_->history(), ", "),
                      ")");
    }
    first_failure_ = internal::InContext(context, status);
  }

  absl::Status Explain(Scheduler::Halt halt) const {
    std::vector<int> waiting;
    std::vector<std::vector<internal::WaitDescription>> waits(options_.ranks);
    for (int rank = 0; rank < options_.ranks; ++rank) {
      if (ranks_[rank].runtime == nullptr) continue;
      waiting.push_back(rank);
      waits[rank] = ranks_[rank].runtime->DescribeWaits();
    }
    return absl::DeadlineExceededError(absl::StrCat(
        halt == Scheduler::Halt::kDeadlock ? "deadlock"
                                           : "the time limit is reached",
        " after ", absl::FormatDuration(absl::FromChrono(scheduler_->now())),
        "; these ranks have not finished: ", absl::StrJoin(waiting, ", "), "\n",
        internal::ExplainHang(waits)));
  }

  const SimulationOptions& options_;
  const std::function<absl::Status(Job&)>& program_;
  const SimMachine machine_;
  std::shared_ptr<Scheduler> scheduler_;
  std::vector<int> hosts_;
  std::shared_ptr<Faults> faults_;
  std::shared_ptr<internal::Tallies> tallies_;
  std::shared_ptr<Fabric> local_;
  std::shared_ptr<Fabric> remote_;
  std::vector<Process> ranks_;
  absl::Status first_failure_;
};

}  // namespace

absl::StatusOr<SimulationReport> Simulate(
    const SimulationOptions& options,
    const std::function<absl::Status(Job&)>& program) {
  PCOMM_RETURN_IF_ERROR(Check(options));
  return Simulation(options, program).Run();
}

}  // namespace pcomm::testing
