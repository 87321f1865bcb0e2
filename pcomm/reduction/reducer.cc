#include "pcomm/reduction/reducer.h"

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "pcomm/reduction/kernels.h"

namespace pcomm::collective_internal {
namespace {

void XorWords(const void* /*function*/, const std::byte* left,
              const std::byte* right, ByteSpan out) {
  size_t at = 0;
  for (; at + sizeof(uint64_t) <= out.size(); at += sizeof(uint64_t)) {
    uint64_t a;
    uint64_t b;
    std::memcpy(&a, left + at, sizeof(a));
    std::memcpy(&b, right + at, sizeof(b));
    a ^= b;
    std::memcpy(&out[at], &a, sizeof(a));
  }
  for (; at < out.size(); ++at) out[at] = left[at] ^ right[at];
}

void Xor(const void* /*function*/, const std::byte* left,
         const std::byte* right, ByteSpan out) {
  if (out.size() < kLeastKernelBytes) {
    XorWords(nullptr, left, right, out);
  } else {
    CombineArrays({Reduction::kBitwiseXor, Number::kUint8}, left, right, out,
                  XorWords);
  }
}

}  // namespace

std::string_view NameOf(Reduction reduction) {
  switch (reduction) {
    case Reduction::kSum:
      return "Sum";
    case Reduction::kProduct:
      return "Product";
    case Reduction::kMean:
      return "Mean";
    case Reduction::kMin:
      return "Min";
    case Reduction::kMax:
      return "Max";
    case Reduction::kLogicalAnd:
      return "LogicalAnd";
    case Reduction::kLogicalOr:
      return "LogicalOr";
    case Reduction::kLogicalXor:
      return "LogicalXor";
    case Reduction::kBitwiseAnd:
      return "BitwiseAnd";
    case Reduction::kBitwiseOr:
      return "BitwiseOr";
    case Reduction::kBitwiseXor:
      return "BitwiseXor";
    case Reduction::kCustom:
      return "a function of its own";
    case Reduction::kInRankOrder:
      return "InRankOrder";
    case Reduction::kOnWholeArrays:
      return "OnWholeArrays";
    case Reduction::kNone:
      break;
  }
  return "";
}

Reducer XorReducer() { return {.combine = Xor}; }

}  // namespace pcomm::collective_internal
