#ifndef PCOMM_MEMORY_BUFFER_H_
#define PCOMM_MEMORY_BUFFER_H_

#include <cstddef>
#include <memory>
#include <utility>

#include "pcomm/datatype/cursor.h"
#include "pcomm/datatype/datatype.h"
#include "pcomm/datatype/element_type.h"
#include "pcomm/memory/storage.h"

namespace pcomm::internal {

// A buffer names what a call sends or receives into: which elements, where they
// lie, and who keeps them alive. The bytes of a send are never written to.
struct Buffer {
  // Returns `size` bytes of a storage, which the result keeps alive.
  static Buffer In(std::shared_ptr<Storage> storage, size_t offset, size_t size,
                   const ElementType* type = nullptr) {
    std::byte* const data = storage->bytes().data() + offset;
    return {type, data, size, nullptr, std::move(storage)};
  }

  // Returns a part of a buffer that lies in one piece.
  Buffer Part(size_t offset, size_t part_size) const {
    return {type, data + offset, part_size, nullptr, storage};
  }

  // A borrowed buffer is valid only until its call returns, or its request is
  // detached.
  bool is_borrowed() const { return storage == nullptr; }

  Cursor cursor() const { return {data, size, layout}; }

  const ElementType* type = nullptr;
  std::byte* data = nullptr;
  size_t size = 0;  // This counts bytes.
  // This is null if the bytes lie in one piece, as they do in a storage.
  const Datatype* layout = nullptr;
  std::shared_ptr<Storage> storage = nullptr;
  // A receive then takes the front of a message that is too long, and drops the
  // rest. Its envelope counts all that was sent.
  bool truncates = false;
};

}  // namespace pcomm::internal

#endif  // PCOMM_MEMORY_BUFFER_H_
