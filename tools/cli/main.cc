// The `pcomm` program: picks a subcommand and parses its flags.

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/flags/parse.h"
#include "absl/flags/reflection.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "tools/cli/help.h"
#include "tools/cli/subcommand.h"

namespace pcomm::cli {
namespace {

constexpr int kUsageError = 2;

std::vector<Subcommand> Subcommands() {
  return {RunSubcommand(), DoctorSubcommand(), BenchSubcommand(),
          CodecSubcommand()};
}

bool AsksForHelp(std::string_view word) {
  return word == "--help" || word == "-h";
}

// `bazel run` starts a program among its runfiles, but the user's paths are
// relative to where they typed the command.
absl::Status ReturnToUsersFolder() {
  const char* folder = std::getenv("BUILD_WORKING_DIRECTORY");
  std::error_code ignored;
  if (folder == nullptr ||
      !absl::StrContains(std::filesystem::current_path(ignored).string(),
                         ".runfiles/")) {
    return absl::OkStatus();
  }
  if (chdir(folder) != 0) {
    return internal::SystemError("return to the folder of `bazel run`");
  }
  setenv("PWD", folder, /*replace=*/1);
  return absl::OkStatus();
}

bool IsFlag(std::string_view word) {
  const size_t start = word.find_first_not_of('-');
  return (start == 1 || start == 2) && absl::ascii_isalpha(word[start]);
}

// Abseil has one set of flags for a whole program, and spells them with _.
// Returns whether the next word is the flag's value.
absl::StatusOr<bool> AdaptFlag(const Subcommand& subcommand,
                               std::string& word) {
  const size_t start = word.find_first_not_of('-');
  const std::string typed = word.substr(0, word.find('='));
  std::string name = typed.substr(start);
  std::ranges::replace(name, '-', '_');
  // mpirun has -np, and srun -n4.
  if (name == "np") name = "n";
  std::string value = word.substr(typed.size());
  if (value.empty() && name.size() > 1 && name[0] == 'n' &&
      absl::ascii_isdigit(name[1])) {
    value = "=" + name.substr(1);
    name = "n";
  }
  if (std::ranges::count(subcommand.flags, name) == 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("there is no flag ", internal::Quoted(typed),
                     "; see `pcomm ", subcommand.name, " --help`"));
  }
  word = absl::StrCat("--", name, value);
  return value.empty() && !absl::FindCommandLineFlag(name)->IsOfType<bool>();
}

// `words` start with the subcommand's name.
absl::StatusOr<int> Invoke(const Subcommand& subcommand,
                           std::vector<std::string> words) {
  Arguments arguments;
  std::vector<char*> argv = {words[0].data()};
  bool is_value = false;
  for (auto word = words.begin() + 1; word != words.end(); ++word) {
    if (AsksForHelp(*word)) {
      absl::PrintF("%s", Help(subcommand));
      return 0;
    }
    if (*word == "--" ||
        (subcommand.takes_command && !is_value && !IsFlag(*word))) {
      arguments.rest.assign(word + (*word == "--" ? 1 : 0), words.end());
      break;
    }
    if (!std::exchange(is_value, false) && IsFlag(*word)) {
      PCOMM_ASSIGN_OR_RETURN(is_value, AdaptFlag(subcommand, *word));
    }
    argv.push_back(word->data());
  }
  const std::vector<char*> operands =
      absl::ParseCommandLine(static_cast<int>(argv.size()), argv.data());
  arguments.operands.assign(operands.begin() + 1, operands.end());
  PCOMM_RETURN_IF_ERROR(ReturnToUsersFolder());
  return subcommand.run(arguments);
}

int Main(const std::vector<std::string>& words) {
  const std::vector<Subcommand> subcommands = Subcommands();
  if (words.empty()) {
    absl::FPrintF(stderr, "%s", Overview(subcommands));
    return kUsageError;
  }
  if (AsksForHelp(words[0]) || words[0] == "help") {
    absl::PrintF("%s", Overview(subcommands));
    return 0;
  }
  const auto found =
      std::ranges::find(subcommands, words[0], &Subcommand::name);
  if (found == subcommands.end()) {
    absl::FPrintF(stderr, "pcomm: there is no command %s\n\n%s",
                  internal::Quoted(words[0]), Overview(subcommands));
    return kUsageError;
  }
  const absl::StatusOr<int> code = Invoke(*found, words);
  return code.ok() ? *code : ReportFailure(found->name, code.status());
}

}  // namespace

int ReportFailure(std::string_view subcommand, const absl::Status& error) {
  absl::FPrintF(stderr, "pcomm %s: %s\n", subcommand, error.message());
  return absl::IsInvalidArgument(error) ? kUsageError : 1;
}

}  // namespace pcomm::cli

int main(int argc, char** argv) {
  const int code = pcomm::cli::Main({argv + 1, argv + argc});
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return code;
  std::perror("pcomm: cannot write the standard output");
  return code == 0 ? 1 : code;
}
