#include "tools/launch/children.h"

#include <dirent.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace pcomm::launch {
namespace {

bool HasChild(idtype_t kind, pid_t pid) {
  siginfo_t ignored{};
  return waitid(kind, pid, &ignored, WEXITED | WNOHANG | WNOWAIT) == 0;
}

// /proc only suggests the numbers, since it may be another PID namespace's.
std::vector<pid_t> Children() {
  std::vector<pid_t> children;
  if (!HasChild(P_ALL, 0)) return children;
  DIR* processes = opendir("/proc");
  if (processes == nullptr) return children;
  while (const dirent* entry = readdir(processes)) {
    pid_t pid = 0;
    if (absl::SimpleAtoi(entry->d_name, &pid) && HasChild(P_PID, pid)) {
      children.push_back(pid);
    }
  }
  closedir(processes);
  return children;
}

}  // namespace

std::string DescribeEnd(int wait_status) {
  if (WIFEXITED(wait_status)) {
    return absl::StrCat("exited with code ", WEXITSTATUS(wait_status));
  }
  const int signal = WTERMSIG(wait_status);
  return absl::StrCat("was killed by signal ", signal, " (", strsignal(signal),
                      ")");
}

Failure FailureOf(int rank, int wait_status) {
  return {rank, DescribeEnd(wait_status),
          WIFEXITED(wait_status) ? WEXITSTATUS(wait_status)
                                 : 128 + WTERMSIG(wait_status)};
}

void SignalGroup(pid_t child, int signal) {
  if (kill(-child, signal) != 0) kill(child, signal);
}

void KillDescendants() {
  // Each generation's children become ours as it dies.
  for (bool killed = true; killed;) {
    std::vector<pid_t> children = Children();
    std::erase_if(children,
                  [](pid_t child) { return kill(child, SIGKILL) != 0; });
    for (const pid_t child : children) waitpid(child, nullptr, 0);
    killed = !children.empty();
  }
}

}  // namespace pcomm::launch
