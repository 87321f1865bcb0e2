#include "pcomm/boot/settings.h"

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/spelling.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/boot/foreign_variables.h"

namespace pcomm::internal {
namespace {

constexpr std::array<std::string_view, 5> kTransportNames = {
    "auto", "shm", "ucx", "ucx-put", "ucx-chunked"};

template <typename Enum>
absl::Status ParseChoice(std::string_view text,
                         std::span<const std::string_view> names, Enum& value) {
  const auto found = std::ranges::find(names, Plain(text));
  if (found == names.end()) {
    return absl::InvalidArgumentError("choose one of " +
                                      absl::StrJoin(names, ", "));
  }
  value = static_cast<Enum>(found - names.begin());
  return absl::OkStatus();
}

absl::Status Parse(std::string_view text, Transport& value) {
  return ParseChoice(text, kTransportNames, value);
}

template <typename Value>
absl::Status ParseLimit(std::string_view text,
                        absl::StatusOr<Value> (*parse)(std::string_view),
                        Value none, Value& value) {
  const absl::StatusOr<Value> parsed = MeansNoLimit(text) ? none : parse(text);
  if (!parsed.ok())
    return absl::InvalidArgumentError(
        absl::StrCat(parsed.status().message(), ", or none"));
  value = *parsed;
  return absl::OkStatus();
}

absl::Status Parse(std::string_view text, absl::Duration& value) {
  return ParseLimit(text, ParseTime, absl::InfiniteDuration(), value);
}

absl::Status Parse(std::string_view text, size_t& bytes) {
  // No machine has this much, and sums of it do not overflow.
  return ParseLimit(text, ParseSize, size_t{1} << 56, bytes);
}

absl::Status Parse(std::string_view text, uint16_t& port) {
  int number = 0;
  if (!absl::SimpleAtoi(text, &number) || number < 1 || number > UINT16_MAX) {
    return absl::InvalidArgumentError("give a port from 1 to 65535");
  }
  port = static_cast<uint16_t>(number);
  return absl::OkStatus();
}

absl::Status Parse(std::string_view text, std::optional<uint64_t>& seed) {
  if (absl::SimpleAtoi(text, &seed.emplace())) return absl::OkStatus();
  return absl::InvalidArgumentError("give a whole number that is not negative");
}

absl::Status Parse(std::string_view text, bool& value) {
  std::string plain = Plain(text);
  if (plain == "on" || plain == "off") plain = plain == "on" ? "1" : "0";
  if (absl::SimpleAtob(plain, &value)) return absl::OkStatus();
  return absl::InvalidArgumentError("choose on or off");
}

absl::Status Parse(std::string_view text, std::string& value) {
  value = text;
  return absl::OkStatus();
}

struct Variable {
  std::string_view name;
  absl::Status (*parse)(std::string_view, Settings&);
};

template <auto kField>
absl::Status ParseInto(std::string_view text, Settings& settings) {
  auto value = settings.*kField;
  PCOMM_RETURN_IF_ERROR(Parse(text, value));
  settings.*kField = std::move(value);
  return absl::OkStatus();
}

constexpr Variable kVariables[] = {
    {"PCOMM_CHECK", ParseInto<&Settings::check>},
    {"PCOMM_CHECK_SEED", ParseInto<&Settings::check_seed>},
    {"PCOMM_COMPRESSION", ParseInto<&Settings::compression>},
    {"PCOMM_EXPLAIN_AFTER", ParseInto<&Settings::explain_after>},
    {"PCOMM_HOST_TIMEOUT", ParseInto<&Settings::host_timeout>},
    {"PCOMM_JOB_ID", ParseInto<&Settings::job_id>},
    {"PCOMM_JOIN_TIMEOUT", ParseInto<&Settings::join_timeout>},
    {"PCOMM_MEMORY_BUDGET", ParseInto<&Settings::memory_budget>},
    {"PCOMM_PMIX_LIBRARY", ParseInto<&Settings::pmix_library>},
    {"PCOMM_PORT", ParseInto<&Settings::port>},
    {"PCOMM_PROGRESS_THREAD", ParseInto<&Settings::progress_thread>},
    {"PCOMM_SUMMARY", ParseInto<&Settings::summary>},
    {"PCOMM_TIMEOUT", ParseInto<&Settings::timeout>},
    {"PCOMM_TRACE", ParseInto<&Settings::trace>},
    {"PCOMM_TRANSPORT", ParseInto<&Settings::transport>},
    {"PCOMM_UCX_LIBRARY", ParseInto<&Settings::ucx_library>},
    {"PCOMM_UNEXPECTED_BUDGET", ParseInto<&Settings::unexpected_budget>},
};

// A name that is nearly a setting's is an error. Any other may be a stranger's.
absl::Status NoteUnknown(std::string_view name, Settings& settings) {
  for (const Variable& variable : kVariables) {
    if (IsMisspellingOf(absl::AsciiStrToUpper(name), variable.name)) {
      return absl::InvalidArgumentError(
          absl::StrCat("there is no setting ", Quoted(name), "; did you mean ",
                       variable.name, "?"));
    }
  }
  settings.unknown.emplace_back(name);
  return absl::OkStatus();
}

absl::Status Apply(std::string_view assignment, Settings& settings) {
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(assignment, absl::MaxSplits('=', 1));
  const std::string name = absl::AsciiStrToUpper(parts.first);
  const std::string_view value = absl::StripAsciiWhitespace(parts.second);
  if (IsForAnotherReader(name, value)) return absl::OkStatus();
  const auto* const variable =
      std::ranges::find(kVariables, name, &Variable::name);
  if (variable == std::end(kVariables))
    return NoteUnknown(parts.first, settings);
  if (value.empty()) return absl::OkStatus();
  return InContext(absl::StrCat(name, " cannot be ", Quoted(value)),
                   variable->parse(value, settings));
}

// Goes on after an error, and returns the first.
absl::Status Resolve(const JobOptions& options, const char* const* environment,
                     Settings& settings) {
  absl::Status status;
  for (; environment != nullptr && *environment != nullptr; ++environment) {
    if (absl::StartsWithIgnoreCase(*environment, "PCOMM_")) {
      status.Update(Apply(*environment, settings));
    }
  }
  settings.transport = options.transport.value_or(settings.transport);
  settings.timeout = options.timeout.value_or(settings.timeout);
  settings.join_timeout = options.join_timeout.value_or(settings.join_timeout);
  settings.memory_budget =
      options.memory_budget.value_or(settings.memory_budget);
  settings.unexpected_budget =
      options.unexpected_budget.value_or(settings.unexpected_budget);
  settings.progress_thread =
      options.progress_thread.value_or(settings.progress_thread);
  settings.explain_after =
      options.explain_after.value_or(settings.explain_after);
  settings.host_timeout = options.host_timeout.value_or(settings.host_timeout);
  settings.summary = options.summary.value_or(settings.summary);
  settings.check |= settings.check_seed.has_value();

  if (settings.host_timeout < absl::Seconds(2)) {
    return absl::InvalidArgumentError(
        absl::StrCat("PCOMM_HOST_TIMEOUT, or JobOptions::host_timeout, is ",
                     absl::FormatDuration(settings.host_timeout),
                     ", but must be at least 2s"));
  }
  if (NameOf(settings.transport).empty()) {
    return absl::InvalidArgumentError("JobOptions::transport is no Transport");
  }
  return status;
}

}  // namespace

absl::StatusOr<Settings> ResolveSettings(const JobOptions& options,
                                         const char* const* environment) {
  Settings settings;
  PCOMM_RETURN_IF_ERROR(Resolve(options, environment, settings));
  return settings;
}

Settings ValidSettings(const JobOptions& options,
                       const char* const* environment) {
  Settings settings;
  Resolve(options, environment, settings).IgnoreError();
  return settings;
}

std::string_view NameOf(Transport transport) {
  const auto index = static_cast<size_t>(transport);
  return index < kTransportNames.size() ? kTransportNames[index] : "";
}

}  // namespace pcomm::internal
