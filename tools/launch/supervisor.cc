#include "tools/launch/supervisor.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/local_socket.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/boot/launcher/server.h"
#include "tools/launch/affinity.h"
#include "tools/launch/children.h"
#include "tools/launch/clock.h"
#include "tools/launch/hosts.h"
#include "tools/launch/output.h"
#include "tools/launch/placement.h"
#include "tools/launch/report.h"
#include "tools/launch/signals.h"

namespace pcomm::launch {
namespace {

using internal::Descriptor;
using internal::SystemError;

constexpr absl::Duration kNever = absl::InfiniteDuration();

class Supervisor {
 public:
  Supervisor(const Options& options, const Descriptor& caller)
      : options_(options), caller_(caller), pids_(options.ranks) {
    outcome_.wait_statuses.resize(options.ranks);
  }

  absl::Status Prepare(sigset_t signals);
  absl::Status Start(int rank, const Program& program,
                     const Inheritance& inheritance);
  absl::StatusOr<Outcome> SeeToTheEnd();

 private:
  struct Casualty {
    Failure failure;
    // Whether this failure is unlikely to follow from another.
    bool is_original;
  };

  // Waits for the next events, and deals with all but the ranks' ends.
  absl::Status Wait();
  void OnSignal(const signalfd_siginfo& info);
  absl::Status Reap();
  void NoteDeserters();
  // Names the casualties and ends the job, once it is time to.
  void Judge();
  // Also continues the ranks, because one that is stopped would not notice.
  void EndAll(int signal, bool is_from_terminal = false);
  // Leaves out a rank that the terminal has told, if the signal is from there.
  void SignalAll(int signal, bool is_from_terminal = false);

  const Options& options_;
  const Descriptor& caller_;
  const std::string socket_name_ = internal::UniqueSocketName();
  Descriptor signals_;
  Descriptor start_errors_;  // Ranks report here why they could not start.
  std::vector<Descriptor> hosts_;
  std::vector<std::vector<int>> places_;  // Empty unless ranks are bound.
  std::optional<internal::launcher::Server> server_;
  std::optional<Output> output_;

  std::vector<pid_t> pids_;  // 0 unless the rank runs.
  pid_t terminal_group_ = 0;
  int running_ = 0;
  std::vector<int> clean_exits_;
  std::vector<Casualty> casualties_;  // Not yet named; oldest first.
  bool ending_ = false;               // Further deaths are our own doing.
  absl::Duration judge_at_ = kNever;
  absl::Duration kill_at_ = kNever;
  Outcome outcome_;
};

absl::Status Supervisor::Prepare(sigset_t signals) {
  sigaddset(&signals, SIGCHLD);
  sigaddset(&signals, SIGCONT);
  PCOMM_ASSIGN_OR_RETURN(
      signals_,
      Descriptor::FromCall(signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC),
                           "wait for signals"));
  PCOMM_ASSIGN_OR_RETURN(
      start_errors_,
      Descriptor::FromCall(memfd_create("pcomm-start-errors", MFD_CLOEXEC),
                           "create a memory file"));
  fcntl(start_errors_.get(), F_SETFL, O_APPEND);

  if (options_.binding != Binding::kNone) {
    PCOMM_ASSIGN_OR_RETURN(const std::vector<int> allowed, AllowedProcessors());
    places_ =
        PlaceRanks(options_.binding, options_.ranks, ReadTopology(allowed));
  }

  std::vector<Descriptor> listeners;
  if (options_.hosts == 0) {
    PCOMM_ASSIGN_OR_RETURN(listeners.emplace_back(),
                           internal::ListenOn(socket_name_));
  } else {
    PCOMM_ASSIGN_OR_RETURN(hosts_, CreateHosts(options_.hosts, options_.rails));
  }
  for (const Descriptor& host : hosts_) {
    PCOMM_ASSIGN_OR_RETURN(listeners.emplace_back(),
                           ListenInHost(host, socket_name_));
  }
  server_.emplace(options_.ranks, std::move(listeners));
  output_.emplace(options_.line_grace);
  return absl::OkStatus();
}

absl::Status Supervisor::Start(int rank, const Program& program,
                               const Inheritance& inheritance) {
  const std::string label =
      options_.label_output ? absl::StrCat("[", rank, "] ") : "";
  const std::string log =
      options_.log_folder.empty()
          ? ""
          : absl::StrCat(options_.log_folder, "/rank", rank, ".log");
  RankSetup setup{rank, getpid(), socket_name_, {}, {}};
  PCOMM_ASSIGN_OR_RETURN(setup.out,
                         output_->AddSource(rank, STDOUT_FILENO, label, log));
  PCOMM_ASSIGN_OR_RETURN(setup.error,
                         output_->AddSource(rank, STDERR_FILENO, label, log));
  const pid_t pid = fork();
  if (pid < 0) return SystemError(absl::StrCat("start rank ", rank));
  if (pid > 0) {
    pids_[rank] = pid;
    terminal_group_ = inheritance.terminal_group;
    ++running_;
    return absl::OkStatus();
  }

  // A program that does not exec must not hold on to our descriptors.
  server_.reset();
  output_.reset();
  signals_ = Descriptor();
  absl::Status ready;
  if (!hosts_.empty()) {
    ready = EnterHost(hosts_[HostOf(rank, options_)], options_.rails);
    hosts_.clear();
  }
  if (ready.ok() && !places_.empty()) ready = BindTo(places_[rank]);
  if (ready.ok()) ready = BecomeRank(options_, inheritance, std::move(setup));
  const absl::StatusOr<int> code = ready.ok() ? program(rank) : ready;
  if (!code.ok()) WriteReport(code.status(), start_errors_);
  std::fflush(nullptr);
  _exit(code.value_or(1));
}

absl::StatusOr<Outcome> Supervisor::SeeToTheEnd() {
  while (running_ > 0) {
    PCOMM_RETURN_IF_ERROR(Wait());
    PCOMM_RETURN_IF_ERROR(Reap());
    PCOMM_RETURN_IF_ERROR(server_->Serve());
    NoteDeserters();
    Judge();
  }
  KillDescendants();
  server_.reset();
  output_->Finish();
  // A reader that has stalled gets as long as the ranks would.
  kill_at_ = outcome_.interrupt == 0 ? kNever : Now() + options_.end_grace;
  while (!output_->done() && Now() < kill_at_) PCOMM_RETURN_IF_ERROR(Wait());
  outcome_.has_lost_output = !output_->loss().ok();
  return outcome_;
}

absl::Status Supervisor::Wait() {
  std::vector<pollfd> watched = {{caller_.get(), POLLIN, 0},
                                 {signals_.get(), POLLIN, 0}};
  if (server_.has_value()) server_->Watch(watched);
  const size_t others = watched.size();
  output_->Watch(watched);
  const absl::Duration left =
      std::min({judge_at_, kill_at_, output_->NextWork()}) - Now();
  const timespec limit =
      absl::ToTimespec(std::clamp(left, absl::ZeroDuration(), absl::Hours(1)));
  if (ppoll(watched.data(), watched.size(), &limit, nullptr) < 0 &&
      errno != EINTR) {
    return SystemError("wait for the ranks");
  }
  if (watched[0].revents != 0) return absl::CancelledError("the caller died");

  output_->Forward(std::span(watched).subspan(others));
  for (signalfd_siginfo info{}; read(signals_.get(), &info, sizeof info) > 0;) {
    if (info.ssi_signo != SIGCHLD) OnSignal(info);
  }
  return absl::OkStatus();
}

void Supervisor::OnSignal(const signalfd_siginfo& info) {
  const int signal = static_cast<int>(info.ssi_signo);
  // A rank could catch or ignore the other stop signals.
  if (IsStopSignal(signal)) return SignalAll(SIGSTOP, IsFromTerminal(info));
  if (signal == SIGCONT || IsUsersSignal(signal)) return SignalAll(signal);
  if (outcome_.interrupt != 0 || running_ == 0) {
    kill_at_ = std::min(kill_at_, Now() + options_.end_grace);
  }
  if (outcome_.interrupt == 0) outcome_.interrupt = signal;
  EndAll(signal, IsFromTerminal(info));
}

absl::Status Supervisor::Reap() {
  int status = 0;
  for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
    const auto found = std::ranges::find(pids_, pid);
    if (found == pids_.end()) continue;  // An orphan of some rank.
    const int rank = static_cast<int>(found - pids_.begin());
    *found = 0;
    --running_;
    outcome_.wait_statuses[rank] = status;
    server_->RankEnded(rank, DescribeEnd(status));
    if (status == 0) {
      clean_exits_.push_back(rank);
    } else if (HasReport(start_errors_)) {
      return ReadReport(start_errors_).status();
    } else if (!ending_) {
      casualties_.push_back({FailureOf(rank, status), WIFSIGNALED(status)});
    }
  }
  return absl::OkStatus();
}

void Supervisor::NoteDeserters() {
  if (ending_) return;
  for (int& rank : clean_exits_) {
    if (!server_->deserted(rank)) continue;
    casualties_.push_back(
        {{std::exchange(rank, -1),
          "exited with code 0 without joining, while others waited for it", 1},
         true});
  }
  std::erase(clean_exits_, -1);
}

void Supervisor::Judge() {
  if (Now() >= kill_at_) {
    SignalAll(SIGKILL);
    kill_at_ = kNever;
  }
  if (casualties_.empty()) return;
  judge_at_ = std::min(judge_at_, Now() + options_.cause_grace);
  const auto original =
      std::ranges::find_if(casualties_, [&](const Casualty& each) {
        return each.is_original || server_->aborted(each.failure.rank);
      });
  if (original != casualties_.end()) {
    std::rotate(casualties_.begin(), original, original + 1);
  } else if (running_ > 0 && Now() < judge_at_) {
    return;
  }
  judge_at_ = kNever;

  const Failure first = casualties_.front().failure;
  if (!outcome_.failure.has_value()) outcome_.failure = first;
  const bool is_aborted =
      std::ranges::any_of(casualties_, [&](const Casualty& each) {
        return server_->aborted(each.failure.rank);
      });
  if (options_.keep_going && outcome_.interrupt == 0 && !is_aborted) {
    for (const auto& [failure, is_original] : casualties_) {
      output_->Say(absl::StrCat("rank ", failure.rank, " ", failure.cause));
    }
  } else {
    // Ranks that were interrupted end in their own time.
    const bool others = running_ > 0 && outcome_.interrupt == 0;
    output_->Say(absl::StrCat("rank ", first.rank, " ", first.cause,
                              others ? "; ending the other ranks" : ""));
    ending_ = true;
    if (others) {
      EndAll(SIGTERM);
      kill_at_ = Now() + options_.end_grace;
    }
  }
  casualties_.clear();
}

void Supervisor::EndAll(int signal, bool is_from_terminal) {
  SignalAll(signal, is_from_terminal);
  SignalAll(SIGCONT);
}

void Supervisor::SignalAll(int signal, bool is_from_terminal) {
  for (const pid_t pid : pids_) {
    if (pid == 0 || (is_from_terminal && getpgid(pid) == terminal_group_))
      continue;
    SignalGroup(pid, signal);
  }
}

}  // namespace

absl::StatusOr<Outcome> Supervise(const Options& options,
                                  const Program& program,
                                  const Inheritance& inheritance,
                                  const sigset_t& interrupts,
                                  const Descriptor& caller) {
  // Out of the caller's process group, to clean up after a SIGKILL to it. Rank
  // 0 can go back into that group only from the same session.
  if (inheritance.terminal_group == 0) {
    setsid();
  } else {
    setpgid(0, 0);
  }
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, nullptr);
  std::signal(SIGCHLD, SIG_DFL);
  const rlim_t most = inheritance.descriptor_limit.rlim_max;
  const rlimit descriptor_limit{most, most};
  setrlimit(RLIMIT_NOFILE, &descriptor_limit);

  auto result = [&]() -> absl::StatusOr<Outcome> {
    Supervisor supervisor(options, caller);
    PCOMM_RETURN_IF_ERROR(supervisor.Prepare(interrupts));
    for (int rank = 0; rank < options.ranks; ++rank) {
      PCOMM_RETURN_IF_ERROR(supervisor.Start(rank, program, inheritance));
    }
    return supervisor.SeeToTheEnd();
  }();
  KillDescendants();
  return result;
}

}  // namespace pcomm::launch
