#include "pcomm/torch/reducers.h"

#include <complex>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "pcomm/reductions.h"

namespace pcomm::torch_internal {
namespace {

using collective_internal::Reducer;

template <typename T, typename Function>
std::optional<Reducer> ReducerIfAny() {
  if constexpr (ReductionOf<Function, T>) {
    return collective_internal::ReducerOf<T>(Function());
  } else {
    return std::nullopt;
  }
}

template <typename T>
std::optional<Reducer> ReducerNamed(std::string_view reduction) {
  if (reduction == "SUM") return ReducerIfAny<T, Sum>();
  if (reduction == "AVG") return ReducerIfAny<T, Mean>();
  if (reduction == "PRODUCT") return ReducerIfAny<T, Product>();
  if (reduction == "MIN") return ReducerIfAny<T, Min>();
  if (reduction == "MAX") return ReducerIfAny<T, Max>();
  if (reduction == "BAND") return ReducerIfAny<T, BitwiseAnd>();
  if (reduction == "BOR") return ReducerIfAny<T, BitwiseOr>();
  if (reduction == "BXOR") return ReducerIfAny<T, BitwiseXor>();
  return std::nullopt;
}

constexpr std::pair<std::string_view,
                    std::optional<Reducer> (*)(std::string_view)>
    kDtypes[] = {
        {"float32", ReducerNamed<float>},
        {"bfloat16", ReducerNamed<BFloat16>},
        {"float16", ReducerNamed<Float16>},
        {"float64", ReducerNamed<double>},
        {"int64", ReducerNamed<int64_t>},
        {"int32", ReducerNamed<int32_t>},
        {"int16", ReducerNamed<int16_t>},
        {"int8", ReducerNamed<int8_t>},
        {"uint64", ReducerNamed<uint64_t>},
        {"uint32", ReducerNamed<uint32_t>},
        {"uint16", ReducerNamed<uint16_t>},
        {"uint8", ReducerNamed<uint8_t>},
        {"bool", ReducerNamed<bool>},
        {"complex64", ReducerNamed<std::complex<float>>},
        {"complex128", ReducerNamed<std::complex<double>>},
};

}  // namespace

absl::StatusOr<Reducer> FindReducer(std::string_view dtype,
                                    std::string_view reduction) {
  for (const auto& [name, find] : kDtypes) {
    if (name != dtype) continue;
    if (const std::optional<Reducer> reducer = find(reduction)) return *reducer;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("cannot use ReduceOp.", reduction, " with ", dtype));
}

}  // namespace pcomm::torch_internal
