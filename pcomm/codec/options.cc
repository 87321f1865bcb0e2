#include "pcomm/codec/options.h"

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "pcomm/codec/internal/history.h"

namespace pcomm::codec {
namespace {

template <typename Enum>
struct Spelling {
  Enum value;
  std::string_view name;
  std::string_view aliases;
};

constexpr Spelling<ElementType> kTypes[] = {
    {ElementType::kBytes, "bytes", "byte char"},
    {ElementType::kInt8, "i8", "u8 int8 uint8"},
    {ElementType::kInt16, "i16", "u16 int16 uint16"},
    {ElementType::kInt32, "i32", "u32 int32 uint32 int"},
    {ElementType::kInt64, "i64", "u64 int64 uint64"},
    {ElementType::kFloat16, "f16", "bf16 fp16 float16 bfloat16 half"},
    {ElementType::kFloat32, "f32", "fp32 float32 float"},
    {ElementType::kFloat64, "f64", "fp64 float64 double"},
};

constexpr Spelling<Mode> kModes[] = {
    {Mode::kAuto, "auto", "automatic"},
    {Mode::kRaw, "raw", ""},
    {Mode::kLz4, "lz4", ""},
    {Mode::kZstd, "zstd", ""},
    {Mode::kDeltaLz4, "delta-lz4", ""},
    {Mode::kDeltaZstd, "delta-zstd", ""},
    {Mode::kPredict, "predict", ""},
};

std::string Normalize(std::string_view name) {
  return absl::StrReplaceAll(
      absl::AsciiStrToLower(absl::StripAsciiWhitespace(name)),
      {{" ", ""}, {"-", ""}, {"_", ""}});
}

template <typename Enum, size_t kCount>
std::string_view NameOf(const Spelling<Enum> (&table)[kCount], Enum value) {
  for (const Spelling<Enum>& entry : table) {
    if (entry.value == value) return entry.name;
  }
  return "unknown";
}

template <typename Enum, size_t kCount>
absl::StatusOr<Enum> Parse(const Spelling<Enum> (&table)[kCount],
                           std::string_view what, std::string_view name) {
  const std::string wanted = Normalize(name);
  std::vector<std::string_view> choices;
  for (const Spelling<Enum>& entry : table) {
    if (Normalize(entry.name) == wanted) return entry.value;
    for (std::string_view alias :
         absl::StrSplit(entry.aliases, ' ', absl::SkipEmpty())) {
      if (alias == wanted) return entry.value;
    }
    choices.push_back(entry.name);
  }
  return absl::InvalidArgumentError(absl::StrCat("unknown ", what, " \"", name,
                                                 "\"; choose from ",
                                                 absl::StrJoin(choices, ", ")));
}

}  // namespace

size_t HistoryBytes(const Options& options) {
  const absl::StatusOr<internal::HistoryPlan> plan =
      internal::PlanHistory(options);
  return plan.ok() ? plan->depth * plan->slot_bytes : 0;
}

std::string_view ElementTypeName(ElementType type) {
  return NameOf(kTypes, type);
}

std::string_view ModeName(Mode mode) { return NameOf(kModes, mode); }

absl::StatusOr<ElementType> ParseElementType(std::string_view name) {
  return Parse(kTypes, "element type", name);
}

absl::StatusOr<Mode> ParseMode(std::string_view name) {
  return Parse(kModes, "codec mode", name);
}

}  // namespace pcomm::codec
