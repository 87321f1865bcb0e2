// The types of element that the codec tells apart.

#ifndef PCOMM_CODEC_ELEMENT_TYPE_H_
#define PCOMM_CODEC_ELEMENT_TYPE_H_

#include <cstddef>
#include <cstdint>

namespace pcomm::codec {

// What a message is an array of. Frames store these numbers.
enum class ElementType : uint8_t {
  kBytes = 0,
  // Signed or unsigned.
  kInt8 = 1,
  kInt16 = 2,
  kInt32 = 3,
  kInt64 = 4,
  // IEEE half precision or bfloat16.
  kFloat16 = 5,
  kFloat32 = 6,
  kFloat64 = 7,
};

// The size of one element, or zero if `type` is no enumerator.
constexpr size_t ElementBytes(ElementType type) {
  switch (type) {
    case ElementType::kBytes:
    case ElementType::kInt8:
      return 1;
    case ElementType::kInt16:
    case ElementType::kFloat16:
      return 2;
    case ElementType::kInt32:
    case ElementType::kFloat32:
      return 4;
    case ElementType::kInt64:
    case ElementType::kFloat64:
      return 8;
  }
  return 0;
}

}  // namespace pcomm::codec

#endif  // PCOMM_CODEC_ELEMENT_TYPE_H_
