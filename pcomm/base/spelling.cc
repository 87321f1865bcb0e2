#include "pcomm/base/spelling.h"

#include <algorithm>
#include <cmath>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace pcomm::internal {

std::string Plain(std::string_view text) {
  std::string plain = absl::AsciiStrToLower(text);
  std::erase_if(plain, absl::ascii_isspace);
  std::ranges::replace(plain, '_', '-');
  return plain;
}

bool MeansNoLimit(std::string_view text) {
  constexpr std::string_view kWords[] = {
      "none", "off", "never", "unlimited", "inf", "infinite", "infinity"};
  return std::ranges::count(kWords, Plain(text)) > 0;
}

absl::StatusOr<absl::Duration> ParseTime(std::string_view text) {
  // Of two words that begin at one place, Abseil replaces the longer.
  std::string plain = absl::StrReplaceAll(
      Plain(text), {{"microseconds", "us"}, {"microsecond", "us"},
                    {"usecs", "us"},        {"usec", "us"},
                    {"milliseconds", "ms"}, {"millisecond", "ms"},
                    {"msecs", "ms"},        {"msec", "ms"},
                    {"seconds", "s"},       {"second", "s"},
                    {"secs", "s"},          {"sec", "s"},
                    {"minutes", "m"},       {"minute", "m"},
                    {"mins", "m"},          {"min", "m"},
                    {"hours", "h"},         {"hour", "h"},
                    {"hrs", "h"},           {"hr", "h"}});
  absl::Duration time;
  if (double seconds = 0;
      absl::SimpleAtod(plain, &seconds) && std::isfinite(seconds)) {
    time = absl::Seconds(seconds);
  } else {
    if (!plain.empty() && absl::ascii_isdigit(plain.back())) plain += "s";
    if (!absl::ParseDuration(plain, &time)) time = absl::ZeroDuration();
  }
  if (time > absl::ZeroDuration()) return time;
  return absl::InvalidArgumentError(
      "give a time above zero, such as 30s, 500ms or 2min");
}

absl::StatusOr<size_t> ParseSize(std::string_view text) {
  const std::string plain = Plain(text);
  std::string_view number = plain;
  if (!absl::ConsumeSuffix(&number, "bytes")) absl::ConsumeSuffix(&number, "b");
  const bool needs_unit = absl::ConsumeSuffix(&number, "i");
  const size_t unit =
      std::string_view("kmgt").find(number.empty() ? ' ' : number.back());
  const bool has_unit = unit != std::string_view::npos;
  if (has_unit) number.remove_suffix(1);
  double value = 0;
  if (absl::SimpleAtod(number, &value) && (has_unit || !needs_unit)) {
    value = std::ldexp(value, has_unit ? 10 * (static_cast<int>(unit) + 1) : 0);
    if (value >= 1 && value < 0x1p63) return static_cast<size_t>(value);
  }
  return absl::InvalidArgumentError("give a size such as 4096, 512MiB or 8G");
}

}  // namespace pcomm::internal
