#include "pcomm/mpi/check/site.h"

#include <fcntl.h>
#include <link.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <filesystem>
#include <string_view>
#include <system_error>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "pcomm/base/descriptor.h"
#include "pcomm/base/stable_hash.h"
#include "pcomm/mpi/check/stack.h"

namespace pcomm::mpi_internal::check {
namespace {

struct Module {
  std::string path;
  uintptr_t bias = 0;
  uintptr_t begin = UINTPTR_MAX;
  uintptr_t end = 0;
};

std::vector<Module> LoadedModules() {
  std::vector<Module> modules;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t /*size*/, void* list) {
        Module module = {info->dlpi_name, info->dlpi_addr};
        for (int i = 0; i < info->dlpi_phnum; ++i) {
          const auto& segment = info->dlpi_phdr[i];
          if (segment.p_type != PT_LOAD) continue;
          const uintptr_t begin = module.bias + segment.p_vaddr;
          module.begin = std::min(module.begin, begin);
          module.end = std::max(module.end, begin + segment.p_memsz);
        }
        static_cast<std::vector<Module>*>(list)->push_back(std::move(module));
        return 0;
      },
      &modules);
  std::error_code ignored;
  modules.front().path =
      std::filesystem::read_symlink("/proc/self/exe", ignored);
  return modules;
}

std::string_view FileNameOf(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

struct KnownSite {
  Site site;
  bool is_in_bindings = false;
};

KnownSite SiteAt(uintptr_t return_address) {
  static auto* const known = new absl::flat_hash_map<uintptr_t, KnownSite>();
  const auto [found, is_new] = known->try_emplace(return_address);
  if (!is_new) return found->second;
  for (const Module& module : LoadedModules()) {
    if (return_address < module.begin || return_address >= module.end) continue;
    // The address after a call may belong to the next line already.
    found->second = {
        {internal::StableHash(module.path), return_address - 1 - module.bias},
        absl::StrContains(FileNameOf(module.path), "mpifort")};
  }
  return found->second;
}

// Returns nothing if the command cannot be started.
std::string OutputOf(std::vector<std::string> command) {
  std::array<int, 2> ends = {};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return "";
  const internal::Descriptor reader(ends[0]);
  std::vector<char*> arguments(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) arguments[i] = command[i].data();
  posix_spawn_file_actions_t actions = {};
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null",
                                   O_WRONLY, 0);
  pid_t child = 0;
  // The environment may ask for libraries that are meant for the ranks only.
  std::array<char*, 1> environment = {};
  const int error = posix_spawnp(&child, arguments[0], &actions, nullptr,
                                 arguments.data(), environment.data());
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  std::string output;
  std::array<char, 512> piece = {};
  for (ssize_t size = 0; (size = TEMP_FAILURE_RETRY(read(
                              reader.get(), piece.data(), piece.size()))) > 0;)
    output.append(piece.data(), size);
  if (error == 0) waitpid(child, nullptr, 0);
  return output;
}

std::string LocateIn(const std::string& path, uint64_t offset) {
  const std::string address = absl::StrCat("0x", absl::Hex(offset));
  std::vector<std::string> lines = absl::StrSplit(
      OutputOf({"addr2line", "--functions", "--demangle", "-e", path, address}),
      '\n');
  lines.resize(2);
  const std::string& function = lines[0];
  const std::string line = lines[1].substr(0, lines[1].find(" (discriminator"));
  if (!line.empty() && absl::ascii_isdigit(line.back()) &&
      !line.ends_with(":0"))
    return absl::StrCat(" at ", line);
  return absl::StrCat(function.empty() || function == "??"
                          ? ""
                          : absl::StrCat(" in ", function),
                      " at ", FileNameOf(path), "+", address);
}

}  // namespace

Site SiteOfCall(const void* return_address) {
  KnownSite known = SiteAt(std::bit_cast<uintptr_t>(return_address));
  if (known.is_in_bindings) {
    WalkFrames(return_address, [&](const Frame& frame) {
      known = SiteAt(frame.resumes_at);
      return known.is_in_bindings;
    });
  }
  return known.site;
}

std::string Locate(const Site& site) {
  static auto* const known =
      new absl::flat_hash_map<std::pair<uint64_t, uint64_t>, std::string>();
  const auto [words, is_new] = known->try_emplace({site.module, site.offset});
  if (!is_new) return words->second;
  for (const Module& module : LoadedModules()) {
    if (internal::StableHash(module.path) == site.module)
      words->second = absl::Utf8SafeCEscape(LocateIn(module.path, site.offset));
  }
  return words->second;
}

}  // namespace pcomm::mpi_internal::check
