// What the public handles share, and users need not read.

#ifndef PCOMM_ACCESS_H_
#define PCOMM_ACCESS_H_

#include <cstddef>
#include <span>
#include <type_traits>
#include <utility>

#include "pcomm/datatype/message_type.h"
#include "pcomm/plain_data.h"
#include "pcomm/ring/ring.h"

namespace pcomm::internal {

// The one friend of every handle.
struct Access {
  template <typename Handle, typename... Parts>
  static Handle Make(Parts&&... parts) {
    return Handle(std::forward<Parts>(parts)...);
  }
  template <typename Handle>
  static auto& StateOf(Handle& handle) {
    return handle.state_;
  }
  // For a handle whose state has been taken.
  template <typename Handle>
  static void ForgetPort(Handle& handle) {
    handle.port_ = nullptr;
  }
};

template <typename Header>
concept RealHeader = !std::is_same_v<Header, NoHeader>;

template <typename T, typename Header = NoHeader>
MessageType TypeOf() {
  static_assert(RequirePlainData<T>() && RequirePlainData<Header>());
  MessageType type = {.element = ShapeOf<T>(), .header = {}};
  if constexpr (RealHeader<Header>) type.header = ShapeOf<Header>();
  return type;
}

// Out of line, or every later call would pay for its stack frame.
template <typename T>
[[gnu::noinline]] const ElementType* NewElementType() {
  return new ElementType(ShapeOf<T>());
}

template <typename T>
const ElementType& ElementTypeOf() {
  static_assert(RequirePlainData<T>());
  static const ElementType* const type = NewElementType<T>();
  return *type;
}

// Raw memory as objects. Sound because T is plain data, the memory was laid out
// for T's alignment, and both ends were checked to use the same T.
template <typename T>
T* ObjectsAt(std::byte* address) {
  return reinterpret_cast<T*>(address);
}

template <typename T>
std::span<T> PayloadOf(const RingEnd& ring, uint32_t slot, size_t count) {
  return {ObjectsAt<T>(ring.slot(slot) + ring.layout().payload), count};
}

template <typename Header>
Header& HeaderOf(const RingEnd& ring, uint32_t slot) {
  return *ObjectsAt<Header>(ring.slot(slot) +
                            RingLayout::HeaderOffset(alignof(Header)));
}

// What a moved-from handle gives, so that using it is harmless.
template <typename Header>
Header& ScratchHeader() {
  alignas(Header) thread_local std::byte scratch[sizeof(Header)] = {};
  return *ObjectsAt<Header>(scratch);
}

}  // namespace pcomm::internal

#endif  // PCOMM_ACCESS_H_
