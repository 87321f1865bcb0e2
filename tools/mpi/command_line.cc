#include "tools/mpi/command_line.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "tools/launch/placement.h"
#include "tools/launch/rank_process.h"

namespace pcomm::mpi_tools {
namespace {

using internal::Quoted;

// These ask for what pcomm does anyway, or tune another MPI.
constexpr std::string_view kIgnoredSwitches =
    "allow-run-as-root envall genvall oversubscribe q quiet use-hwthread-cpus";
constexpr std::string_view kIgnoredWithValue =
    "bootstrap envlist genvlist iface launcher map-by rank-by";
constexpr std::string_view kIgnoredWithTwoValues = "gmca mca prtemca";

bool IsAmong(std::string_view name, std::string_view names) {
  const std::vector<std::string_view> all = absl::StrSplit(names, ' ');
  return std::ranges::count(all, name) > 0;
}

absl::StatusOr<int> ParseNumber(std::string_view what, std::string_view text,
                                int least) {
  int number = 0;
  if (absl::SimpleAtoi(text, &number) && number >= least) return number;
  return absl::InvalidArgumentError(absl::StrCat(
      what, " needs a whole number from ", least, " up, not ", Quoted(text)));
}

// `entry` may go on after the name, as in "node:4" and "node slots=4".
absl::Status CheckIsThisHost(std::string_view entry) {
  entry = absl::StripAsciiWhitespace(entry);
  const std::string name =
      absl::AsciiStrToLower(entry.substr(0, entry.find_first_of(": \t#")));
  std::array<char, HOST_NAME_MAX + 1> buffer = {};
  gethostname(buffer.data(), buffer.size() - 1);
  const std::string own = absl::AsciiStrToLower(buffer.data());
  if (name.empty() || name == "localhost" || name == "127.0.0.1" ||
      name == own || own.starts_with(name + ".")) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "this mpiexec starts ranks on this host alone, and not on ", Quoted(name),
      "; for several hosts, let srun or another mpirun start pcomm-mpi, as in "
      "`srun -n 64 pcomm-mpi PROGRAM`"));
}

absl::Status CheckHostFile(const std::string& path) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    PCOMM_RETURN_IF_ERROR(CheckIsThisHost(line));
  }
  if (file.eof()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "cannot read the host file ", Quoted(path),
      "; for several hosts, let srun or another mpirun start pcomm-mpi"));
}

// The other launchers have more names, and put modifiers after a colon.
absl::StatusOr<launch::Binding> ParseBinding(std::string_view text) {
  const std::string name = absl::AsciiStrToLower(
      absl::StripAsciiWhitespace(text.substr(0, text.find(':'))));
  if (name == "hwthread") return launch::Binding::kCore;
  if (IsAmong(name, "numa package")) return launch::Binding::kSocket;
  return launch::ParseBinding(name);
}

bool IsProgram(const std::filesystem::path& path) {
  std::error_code unused;
  return access(path.c_str(), X_OK) == 0 &&
         std::filesystem::is_regular_file(path, unused);
}

// After PATH, the other launchers look in the ranks' folder and in their own.
// Returns a name by which a rank that starts in `folder` finds the program.
std::string FindProgram(const std::string& name,
                        const std::filesystem::path& folder) {
  const bool is_path = absl::StrContains(name, '/');
  if (const char* const path = std::getenv("PATH");
      path != nullptr && !is_path) {
    for (const std::string_view each : absl::StrSplit(path, ':')) {
      if (IsProgram(std::filesystem::path(each) / name)) return name;
    }
  }
  if (IsProgram(folder / name)) return is_path ? name : "./" + name;
  std::error_code unused;
  return IsProgram(name) ? std::filesystem::absolute(name, unused).string()
                         : name;
}

class Parser {
 public:
  explicit Parser(std::span<const std::string> words) : rest_(words) {}

  absl::StatusOr<CommandLine> Parse();

 private:
  // Takes the flags and the command up to the next colon.
  absl::Status TakeApplication();
  absl::Status TakeFlag();
  // Returns whether `name` is a flag without a value.
  bool TakeSwitch(std::string_view name);
  absl::Status TakeSetting(std::string_view name);
  absl::Status TakeVariable(launch::Variables& variables);
  absl::StatusOr<std::string> TakeValue();
  absl::Status TakeNumber(int& number, int least);
  const std::string& TakeWord();

  std::span<const std::string> rest_;
  std::string flag_;                     // As it was typed.
  std::optional<std::string> attached_;  // The 4 of --np=4 and of -n4.
  launch::Application next_;
  int ranks_per_host_ = 1;
  CommandLine line_;
};

absl::StatusOr<CommandLine> Parser::Parse() {
  if (const char* const text = std::getenv("MPIEXEC_TIMEOUT");
      text != nullptr && *text != '\0') {
    // MPICH takes -1 for no limit.
    PCOMM_ASSIGN_OR_RETURN(line_.timeout,
                           ParseNumber("MPIEXEC_TIMEOUT", text, -1));
    line_.timeout = std::max(line_.timeout, 0);
  }
  PCOMM_RETURN_IF_ERROR(TakeApplication());
  while (!rest_.empty() && line_.wish == CommandLine::Wish::kRun) {
    TakeWord();
    PCOMM_RETURN_IF_ERROR(TakeApplication());
  }
  return line_;
}

absl::Status Parser::TakeApplication() {
  next_ = {};
  while (!rest_.empty() && rest_[0].starts_with('-')) {
    flag_ = TakeWord();
    if (flag_ == "--") break;
    PCOMM_RETURN_IF_ERROR(TakeFlag());
    if (line_.wish != CommandLine::Wish::kRun) return absl::OkStatus();
  }
  while (!rest_.empty() && rest_[0] != ":") next_.command.push_back(TakeWord());
  if (next_.command.empty()) {
    return absl::InvalidArgumentError(
        "name the program, as in `mpiexec -n 4 ./solver`");
  }
  if (next_.ranks == 0) next_.ranks = ranks_per_host_;
  next_.command[0] = FindProgram(next_.command[0], next_.folder);
  next_.environment.emplace_back("PCOMM_APPNUM",
                                 absl::StrCat(line_.applications.size()));
  line_.applications.push_back(std::move(next_));
  return absl::OkStatus();
}

absl::Status Parser::TakeFlag() {
  std::string name = flag_.substr(flag_.starts_with("--") ? 2 : 1);
  if (const size_t equals = name.find('='); equals != name.npos) {
    attached_ = name.substr(equals + 1);
    name.resize(equals);
  } else if (name.starts_with('n') && absl::ascii_isdigit(name[1])) {
    attached_ = name.substr(1);
    name.resize(1);
  }
  if (!TakeSwitch(name)) return TakeSetting(name);
  if (!attached_) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(Quoted(flag_), " has a value, but the flag takes none"));
}

bool Parser::TakeSwitch(std::string_view name) {
  if (IsAmong(name, "h help")) {
    line_.wish = CommandLine::Wish::kHelp;
  } else if (IsAmong(name, "V info version")) {
    line_.wish = CommandLine::Wish::kVersion;
  } else if (IsAmong(name, "l prepend-rank tag-output")) {
    line_.options.label_output = true;
  } else if (IsAmong(name, "disable-auto-cleanup enable-recovery")) {
    line_.options.keep_going = true;
  } else {
    return IsAmong(name, kIgnoredSwitches);
  }
  return true;
}

absl::Status Parser::TakeSetting(std::string_view name) {
  if (IsAmong(name, "c n np")) return TakeNumber(next_.ranks, 1);
  if (IsAmong(name, "N npernode ppn")) return TakeNumber(ranks_per_host_, 1);
  if (name == "timeout") return TakeNumber(line_.timeout, 0);
  if (name == "env") return TakeVariable(next_.environment);
  if (name == "genv") return TakeVariable(line_.options.environment);
  if (name == "x") {
    PCOMM_ASSIGN_OR_RETURN(const std::string text, TakeValue());
    // A name alone asks to pass a variable on, which happens anyway.
    if (absl::StrContains(text, '=')) {
      line_.options.environment.push_back(
          absl::StrSplit(text, absl::MaxSplits('=', 1)));
    }
  } else if (IsAmong(name, "wd wdir")) {
    PCOMM_ASSIGN_OR_RETURN(next_.folder, TakeValue());
  } else if (IsAmong(name, "bind-to binding")) {
    PCOMM_ASSIGN_OR_RETURN(const std::string text, TakeValue());
    PCOMM_ASSIGN_OR_RETURN(line_.options.binding, ParseBinding(text));
  } else if (IsAmong(name, "H host hosts")) {
    PCOMM_ASSIGN_OR_RETURN(const std::string list, TakeValue());
    for (const std::string_view entry : absl::StrSplit(list, ',')) {
      PCOMM_RETURN_IF_ERROR(CheckIsThisHost(entry));
    }
  } else if (IsAmong(name, "f hostfile machinefile")) {
    PCOMM_ASSIGN_OR_RETURN(const std::string path, TakeValue());
    return CheckHostFile(path);
  } else if (IsAmong(name, kIgnoredWithValue)) {
    return TakeValue().status();
  } else if (IsAmong(name, kIgnoredWithTwoValues)) {
    PCOMM_RETURN_IF_ERROR(TakeValue().status());
    return TakeValue().status();
  } else {
    return absl::InvalidArgumentError(absl::StrCat(
        "there is no flag ", Quoted(flag_), "; see `mpiexec --help`"));
  }
  return absl::OkStatus();
}

absl::Status Parser::TakeVariable(launch::Variables& variables) {
  PCOMM_ASSIGN_OR_RETURN(std::string name, TakeValue());
  if (absl::StrContains(name, '=')) {
    variables.push_back(absl::StrSplit(name, absl::MaxSplits('=', 1)));
  } else {
    PCOMM_ASSIGN_OR_RETURN(std::string value, TakeValue());
    variables.emplace_back(std::move(name), std::move(value));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> Parser::TakeValue() {
  if (attached_) return *std::exchange(attached_, std::nullopt);
  if (!rest_.empty()) return TakeWord();
  return absl::InvalidArgumentError(
      absl::StrCat(Quoted(flag_), " lacks a value"));
}

absl::Status Parser::TakeNumber(int& number, int least) {
  PCOMM_ASSIGN_OR_RETURN(const std::string text, TakeValue());
  PCOMM_ASSIGN_OR_RETURN(number, ParseNumber(Quoted(flag_), text, least));
  return absl::OkStatus();
}

const std::string& Parser::TakeWord() {
  const std::string& word = rest_[0];
  rest_ = rest_.subspan(1);
  return word;
}

}  // namespace

absl::StatusOr<CommandLine> ParseCommandLine(
    std::span<const std::string> words) {
  return Parser(words).Parse();
}

}  // namespace pcomm::mpi_tools
