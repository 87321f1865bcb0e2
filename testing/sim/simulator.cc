#include "testing/sim/simulator.h"

#include <algorithm>
#include <memory>
#include <numeric>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "pcomm/base/errors.h"
#include "pcomm/engine/engine.h"
#include "testing/sim/scheduler.h"
#include "testing/sim/sim_carrier.h"
#include "testing/sim/sim_platform.h"

namespace pcomm::testing {
namespace {

using internal::Engine;
using internal::Fabric;
using internal::Medium;
using internal::Nanos;
using internal::Scheduler;

constexpr int kMaxRanks = 10'000;
constexpr absl::Duration kLongestSpan = absl::Hours(24 * 365);

absl::Status Check(const SimulationOptions& options) {
  const auto is_span = [](absl::Duration duration) {
    return duration >= absl::Nanoseconds(1) && duration <= kLongestSpan;
  };
  if (options.ranks < 1 || options.ranks > kMaxRanks || options.hosts < 1 ||
      options.hosts > options.ranks || options.kills < 0 ||
      options.kills > options.ranks) {
    return absl::InvalidArgumentError(absl::StrCat(
        "a simulation has 1 to ", kMaxRanks,
        " ranks, and no more hosts or kills than ranks; this one has ",
        options.ranks, " ranks, ", options.hosts, " hosts and ", options.kills,
        " kills"));
  }
  if (!is_span(options.latency) || !is_span(options.kill_within) ||
      !is_span(options.time_limit)) {
    return absl::InvalidArgumentError(
        "a simulation's times must be from a nanosecond to a year");
  }
  if (options.transport == Transport::kShm && options.hosts > 1) {
    return absl::InvalidArgumentError("the transport shm cannot span hosts");
  }
  return absl::OkStatus();
}

class Simulation {
 public:
  Simulation(const SimulationOptions& options,
             const std::function<absl::Status(Job&)>& program)
      : options_(options),
        program_(program),
        scheduler_(std::make_shared<Scheduler>(options.seed)),
        local_(NewFabric(Medium::kSharedMemory)),
        remote_(NewFabric(RemoteMedium())),
        ranks_(options.ranks) {}

  absl::StatusOr<SimulationReport> Run() {
    for (int rank = 0; rank < options_.ranks; ++rank) {
      ranks_[rank].engine = NewEngine(rank);
      PCOMM_RETURN_IF_ERROR(
          scheduler_->Spawn([this, rank] { Live(rank); }).status());
    }
    ScheduleKills();
    const Nanos limit = absl::ToChronoNanoseconds(options_.time_limit);
    const Scheduler::Halt halt = scheduler_->Run(limit);
    report_.elapsed = absl::FromChrono(scheduler_->now());
    if (halt != Scheduler::Halt::kFinished) {
      first_failure_.Update(Explain(halt));
      // Their calls now fail, so they return and free what they hold.
      for (int rank = 0; rank < options_.ranks; ++rank) Kill(rank);
      scheduler_->Run(2 * limit);
    }
    PCOMM_RETURN_IF_ERROR(first_failure_);
    report_.bytes_sent = remote_->bytes_written;
    return report_;
  }

 private:
  struct Process {
    std::shared_ptr<Engine> engine;  // Until its program has returned.
    bool killed = false;
  };

  Medium RemoteMedium() {
    if (options_.transport == Transport::kUcxPut) return Medium::kPuts;
    if (options_.transport == Transport::kUcxChunked) return Medium::kChunks;
    return scheduler_->Below(2) == 0 ? Medium::kPuts : Medium::kChunks;
  }

  std::shared_ptr<Fabric> NewFabric(Medium medium) {
    return std::make_shared<Fabric>(Fabric{
        scheduler_, medium, absl::ToChronoNanoseconds(options_.latency),
        options_.jitter, std::vector<internal::SimCarrier*>(options_.ranks),
        std::vector<uint64_t>(options_.ranks)});
  }

  int HostOf(int rank) const {
    if (options_.transport >= Transport::kUcx) return rank;
    return rank * options_.hosts / options_.ranks;
  }

  std::shared_ptr<Engine> NewEngine(int rank) {
    internal::EngineSetup setup;
    setup.rank = rank;
    setup.job_id = options_.seed | 1;
    setup.memory_budget = options_.memory_budget;
    setup.unexpected_budget = options_.unexpected_budget;
    setup.platform =
        std::make_unique<internal::SimPlatform>(scheduler_, options_.jitter);
    for (const auto& fabric : {local_, remote_}) {
      setup.carriers.push_back(NewSimCarrier(fabric, rank, *setup.platform));
    }
    for (int peer = 0; peer < options_.ranks; ++peer) {
      setup.routes.push_back(HostOf(peer) == HostOf(rank) ? 0 : 1);
      setup.hosts.push_back(peer > 0 && HostOf(peer) == HostOf(peer - 1)
                                ? setup.hosts.back()
                                : peer);
    }
    return Engine::Create(std::move(setup));
  }

  void Live(int rank) {
    Process& process = ranks_[rank];
    {
      Job job = internal::Access::Make<Job>(process.engine);
      absl::Status status;
      if (options_.progress_thread)
        status = process.engine->StartProgressThread();
      if (status.ok()) status = program_(job);
      if (status.ok() && IsRunning(*process.engine)) {
        status = process.engine->Leave({});
      }
      if (!process.killed) {
        first_failure_.Update(internal::InContext(
            absl::StrCat("rank ", rank, " failed"), status));
      }
    }
    process.engine.reset();
  }

  static bool IsRunning(Engine& engine) {
    const internal::MutexLock lock(engine.mutex());
    return engine.status().ok();
  }

  void ScheduleKills() {
    std::vector<int> living(options_.ranks);
    std::iota(living.begin(), living.end(), 0);
    for (int kill = 0; kill < options_.kills; ++kill) {
      std::swap(living[scheduler_->Below(living.size())], living.back());
      scheduler_->At(Nanos(scheduler_->Below(
                         absl::ToInt64Nanoseconds(options_.kill_within))),
                     [this, rank = living.back()] { Kill(rank); });
      living.pop_back();
    }
  }

  void Kill(int rank) {
    Process& process = ranks_[rank];
    if (process.engine == nullptr || std::exchange(process.killed, true))
      return;
    report_.killed.emplace_back(rank);
    process.engine->Abandon();
  }

  absl::Status Explain(Scheduler::Halt halt) const {
    std::vector<int> waiting;
    for (int rank = 0; rank < options_.ranks; ++rank) {
      if (ranks_[rank].engine != nullptr) waiting.push_back(rank);
    }
    return absl::DeadlineExceededError(absl::StrCat(
        halt == Scheduler::Halt::kDeadlock ? "deadlock"
                                           : "the time limit is reached",
        " after ", absl::FormatDuration(report_.elapsed),
        "; these ranks have not finished: ", absl::StrJoin(waiting, ", ")));
  }

  const SimulationOptions& options_;
  const std::function<absl::Status(Job&)>& program_;
  std::shared_ptr<Scheduler> scheduler_;
  std::shared_ptr<Fabric> local_;
  std::shared_ptr<Fabric> remote_;
  std::vector<Process> ranks_;
  absl::Status first_failure_;
  SimulationReport report_;
};

}  // namespace

absl::StatusOr<SimulationReport> Simulate(
    const SimulationOptions& options,
    const std::function<absl::Status(Job&)>& program) {
  PCOMM_RETURN_IF_ERROR(Check(options));
  absl::StatusOr<SimulationReport> report = Simulation(options, program).Run();
  PCOMM_RETURN_IF_ERROR(internal::InContext(
      absl::StrCat("simulation with seed ", options.seed), report.status()));
  return report;
}

}  // namespace pcomm::testing
