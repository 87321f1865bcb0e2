// The public handles share what is in this file. Users need not read it.

#ifndef PCOMM_ACCESS_H_
#define PCOMM_ACCESS_H_

#include <cstddef>
#include <optional>
#include <type_traits>
#include <utility>

#include "absl/status/statusor.h"
#include "pcomm/channel/message_type.h"
#include "pcomm/datatype/element_type.h"
#include "pcomm/plain_data.h"

namespace pcomm::internal {

// This is the one friend of every handle.
struct Access {
  template <typename Public, typename... Parts>
  static Public Make(Parts&&... parts) {
    return Public(std::forward<Parts>(parts)...);
  }

  template <typename Public>
  static auto& HandleOf(Public& handle) {
    return handle.state_;
  }
};

// Returns the core's state behind a public handle, or null once that is moved
// from.
template <typename Public>
auto* StateOf(Public& handle) {
  return Access::HandleOf(handle).get();
}

// Makes a public handle of the core's result.
template <typename Public, typename Raw>
absl::StatusOr<Public> Wrap(absl::StatusOr<Raw> raw) {
  if (!raw.ok()) return std::move(raw).status();
  return Access::Make<Public>(*std::move(raw));
}

// Does the same for a call that gives a null handle, or an empty loan or
// message, if it would have to wait.
template <typename Public, typename Raw>
absl::StatusOr<std::optional<Public>> WrapIfAny(absl::StatusOr<Raw> raw) {
  if (!raw.ok()) return std::move(raw).status();
  if constexpr (requires { raw->empty(); }) {
    if (raw->empty()) return std::nullopt;
  } else {
    if (*raw == nullptr) return std::nullopt;
  }
  return Access::Make<Public>(*std::move(raw));
}

template <typename Header>
concept RealHeader = !std::is_same_v<Header, NoHeader>;

template <typename T, typename Header = NoHeader>
MessageType TypeOf() {
  static_assert(RequirePlainData<T>() && RequirePlainData<Header>());
  return MessageType::Of<
      T, std::conditional_t<RealHeader<Header>, Header, void>>();
}

template <typename T>
const ElementType& ElementTypeOf() {
  static_assert(RequirePlainData<T>());
  return ElementType::Of<T>();
}

// Returns raw memory as objects. That is sound because T is plain data, the
// memory was laid out for T's alignment, and both ends were checked to use the
// same T.
template <typename T>
T* ObjectsAt(std::byte* address) {
  return reinterpret_cast<T*>(address);
}

// A handle that was moved from gives this header, so that using it is harmless.
template <typename Header>
Header& ScratchHeader() {
  alignas(Header) thread_local std::byte scratch[sizeof(Header)] = {};
  return *ObjectsAt<Header>(scratch);
}

}  // namespace pcomm::internal

#endif  // PCOMM_ACCESS_H_
