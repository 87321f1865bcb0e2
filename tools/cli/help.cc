#include "tools/cli/help.h"

#include <string_view>

#include "absl/flags/reflection.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace pcomm::cli {
namespace {

constexpr size_t kWidth = 80;

// `text` in lines that start with `indent`.
std::string Wrapped(std::string_view text, std::string_view indent) {
  std::string lines;
  std::string line;
  for (const std::string_view word : absl::StrSplit(text, ' ')) {
    if (!line.empty() && line.size() + 1 + word.size() > kWidth) {
      absl::StrAppend(&lines, line, "\n");
      line.clear();
    }
    absl::StrAppend(&line, line.empty() ? indent : " ", word);
  }
  return absl::StrCat(lines, line, "\n");
}

}  // namespace

std::string Overview(std::span<const Subcommand> subcommands) {
  std::string text = "Usage: pcomm COMMAND [ARGS]\n\n";
  for (const Subcommand& subcommand : subcommands) {
    absl::StrAppendFormat(&text, "  %-8s%s\n", subcommand.name,
                          subcommand.summary);
  }
  return text + "\n`pcomm COMMAND --help` says more.\n";
}

std::string Help(const Subcommand& subcommand) {
  std::string text =
      absl::StrCat("Usage: pcomm ", subcommand.name, " ", subcommand.synopsis,
                   "\n\n", Wrapped(subcommand.description, ""), "\n");
  for (const std::string_view name : subcommand.flags) {
    const absl::CommandLineFlag& flag = *absl::FindCommandLineFlag(name);
    const std::string value = flag.DefaultValue();
    const bool is_blank = value.empty() || value == "0" || value == "false";
    absl::StrAppend(&text, name.size() == 1 ? "  -" : "  --",
                    absl::StrReplaceAll(name, {{"_", "-"}}),
                    is_blank ? "" : absl::StrCat(" (default: ", value, ")"),
                    "\n", Wrapped(flag.Help(), "      "));
  }
  return text;
}

}  // namespace pcomm::cli
