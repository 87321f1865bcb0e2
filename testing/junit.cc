#include "testing/junit.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace pcomm::internal {
namespace {

using Result = Verdict::Result;

// The length of the UTF-8 character that `text` starts with, or 0 if XML does
// not allow it.
size_t CharacterLength(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const size_t length = std::countl_one(lead);
  if (length == 0) return lead >= ' ' || lead == '\n' || lead == '\t' ? 1 : 0;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  uint32_t code = lead & (0x7f >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xc0) != 0x80) return 0;
    code = (code << 6) | (byte & 0x3f);
  }
  constexpr uint32_t kLeast[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool allowed = code >= kLeast[length] && code <= 0x10ffff &&
                       (code < 0xd800 || code > 0xdfff) && (code | 1) != 0xffff;
  return allowed ? length : 0;
}

// Fit for an attribute and for an element's content.
std::string Escaped(std::string_view text) {
  std::string escaped;
  while (!text.empty()) {
    const size_t length = CharacterLength(text);
    if (length == 0) {
      absl::StrAppendFormat(&escaped, "\\x%02x", static_cast<uint8_t>(text[0]));
    } else if (std::string_view("<>&\"\n").find(text[0]) != text.npos) {
      absl::StrAppendFormat(&escaped, "&#%d;", text[0]);
    } else {
      escaped += text.substr(0, length);
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return escaped;
}

std::string Totals(std::span<const Verdict> verdicts) {
  double seconds = 0;
  for (const Verdict& verdict : verdicts) seconds += verdict.seconds;
  return absl::StrFormat(
      R"(tests="%d" failures="%d" errors="0" skipped="%d" time="%.3f")",
      verdicts.size(),
      std::ranges::count(verdicts, Result::kFailed, &Verdict::result),
      std::ranges::count(verdicts, Result::kSkipped, &Verdict::result),
      seconds);
}

std::string TestCase(std::string_view suite, const Verdict& verdict) {
  std::string xml = absl::StrFormat(
      "    <testcase name=\"%s\" classname=\"%s\" status=\"run\" "
      "result=\"%s\" time=\"%.3f\">\n",
      Escaped(verdict.test.substr(suite.size() + 1)), Escaped(suite),
      verdict.result == Result::kSkipped ? "skipped" : "completed",
      verdict.seconds);
  for (const std::string& message : verdict.messages) {
    absl::StrAppendFormat(
        &xml, "      <%1$s message=\"%2$s\">%2$s</%1$s>\n",
        verdict.result == Result::kFailed ? "failure" : "skipped",
        Escaped(message));
  }
  return xml + "    </testcase>\n";
}

}  // namespace

std::string ToJunitXml(std::span<const Verdict> verdicts) {
  std::map<std::string, std::vector<Verdict>> suites;
  for (const Verdict& verdict : verdicts) {
    suites[verdict.test.substr(0, verdict.test.find('.'))].push_back(verdict);
  }
  std::string xml =
      absl::StrCat("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n",
                   "<testsuites name=\"AllTests\" ", Totals(verdicts), ">\n");
  for (const auto& [suite, members] : suites) {
    absl::StrAppend(&xml, "  <testsuite name=\"", Escaped(suite), "\" ",
                    Totals(members), ">\n");
    for (const Verdict& verdict : members) xml += TestCase(suite, verdict);
    xml += "  </testsuite>\n";
  }
  return xml + "</testsuites>\n";
}

}  // namespace pcomm::internal
