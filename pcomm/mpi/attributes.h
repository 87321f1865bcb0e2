// This file has the attributes and names of chapter 7. An Owner is an object
// that has the members `attributes` and `name`.

#ifndef PCOMM_MPI_ATTRIBUTES_H_
#define PCOMM_MPI_ATTRIBUTES_H_

#include <algorithm>
#include <bit>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mpi.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/mpi/arguments.h"
#include "pcomm/mpi/errors.h"
#include "pcomm/mpi/object.h"
#include "pcomm/mpi/process.h"

namespace pcomm::mpi_internal {

// C stores an address, which Fortran reads as an integer. Fortran stores an
// integer, of which C gets the address.
class AttributeValue {
 public:
  explicit AttributeValue(void* address) : address_(address) {}
  explicit AttributeValue(MPI_Aint integer)
      : integer_(std::make_shared<MPI_Aint>(integer)),
        address_(integer_.get()) {}

  void* ForC() const { return address_; }
  MPI_Aint ForFortran() const {
    return integer_ != nullptr ? *integer_ : std::bit_cast<MPI_Aint>(address_);
  }

 private:
  // C reads the integer as an int if MPI_ATTR_PUT has stored it.
  static_assert(std::endian::native == std::endian::little);

  std::shared_ptr<MPI_Aint> integer_;
  void* address_;
};

// A key for the attributes of one kind of object.
struct Keyval final : Object {
  using Handle = int;
  static constexpr Kind kKind = Kind::kKeyval;
  static constexpr const char* kName = "attribute key";
  static constexpr int kError = MPI_ERR_KEYVAL;

  template <typename Owner>
  using Copy = int(typename Owner::Handle, int, void*, void*, void*, int*);
  template <typename Owner>
  using Delete = int(typename Owner::Handle, int, void*, void*);

  Kind owner = Kind::kComm;
  // These two call the program in its language, and return its code. Each may
  // be empty. The first sets `copy` if the new object is to have the attribute.
  std::function<int(int handle, int keyval, const AttributeValue& value,
                    std::optional<AttributeValue>& copy)>
      on_copy;
  std::function<int(int handle, int keyval, const AttributeValue& value)>
      on_delete;
};

struct Attribute {
  Ref<Keyval> key;
  AttributeValue value;
};

// The attributes are in the order in which they were set.
using Attributes = std::vector<Attribute>;

// Returns the value of an attribute that every communicator has, or null for
// any other key.
int* PredefinedAttribute(int keyval);

template <typename Owner>
absl::StatusOr<Keyval*> FindKeyval(int keyval) {
  if (PredefinedAttribute(keyval) != nullptr)
    return Error(MPI_ERR_KEYVAL, "that attribute is predefined");
  PCOMM_ASSIGN_OR_RETURN(Keyval* const key,
                         FindOrFail<Keyval>(keyval, "keyval"));
  if (key->owner == Owner::kKind) return key;
  return Error(MPI_ERR_KEYVAL, "the key was not made for a ", Owner::kName);
}

inline Attributes::iterator PlaceOf(const Keyval& key, Attributes& attributes) {
  return std::ranges::find(
      attributes, &key, [](const Attribute& each) { return each.key.get(); });
}

template <typename Owner>
absl::Status Erase(Owner& owner, const Ref<Keyval>& key) {
  const auto place = PlaceOf(*key, owner.attributes);
  if (place == owner.attributes.end()) return absl::OkStatus();
  if (key->on_delete) {
    PCOMM_RETURN_IF_ERROR(
        FromCallback("delete function",
                     Unlocked([&, handle = HandleOf(owner),
                               keyval = HandleOf(*key), value = place->value] {
                       return key->on_delete(IntOf(handle), keyval, value);
                     })));
  }
  // The function may have changed the list.
  std::erase_if(owner.attributes, [&](const Attribute& each) {
    return each.key.get() == key.get();
  });
  return absl::OkStatus();
}

// Deletes the newest first.
template <typename Owner>
absl::Status DeleteAttributes(Owner& owner) {
  while (!owner.attributes.empty())
    PCOMM_RETURN_IF_ERROR(Erase(owner, Ref(*owner.attributes.back().key)));
  return absl::OkStatus();
}

// After an error the copy has no attributes.
template <typename Owner>
absl::Status CopyAttributes(Owner& original, Owner& copy) {
  for (const Attribute& attribute : Attributes(original.attributes)) {
    Keyval& key = *attribute.key;
    if (!key.on_copy) continue;
    std::optional<AttributeValue> value;
    const int code =
        Unlocked([&, handle = HandleOf(original), keyval = HandleOf(key)] {
          return key.on_copy(IntOf(handle), keyval, attribute.value, value);
        });
    if (code != MPI_SUCCESS) {
      DeleteAttributes(copy).IgnoreError();
      return FromCallback("copy function", code);
    }
    if (value) copy.attributes.push_back({attribute.key, *std::move(value)});
  }
  return absl::OkStatus();
}

template <typename Owner>
absl::Status CreateKeyval(Keyval::Copy<Owner>* on_copy,
                          Keyval::Delete<Owner>* on_delete, int& keyval,
                          void* extra_state) {
  using Handle = typename Owner::Handle;
  const auto key = Make<Keyval>();
  key->owner = Owner::kKind;
  if (reinterpret_cast<void (*)()>(on_copy) ==
      reinterpret_cast<void (*)()>(MPI_DUP_FN)) {
    key->on_copy = [](int, int, const AttributeValue& value, auto& copy) {
      copy = value;
      return MPI_SUCCESS;
    };
  } else if (on_copy != nullptr) {
    key->on_copy = [=](int handle, int key_handle, const AttributeValue& value,
                       auto& copy) {
      void* out = value.ForC();
      int flag = 0;
      const int code = on_copy(FromInt<Handle>(handle), key_handle, extra_state,
                               value.ForC(), static_cast<void*>(&out), &flag);
      // The address of Fortran's integer must keep that integer alive.
      if (flag != 0) copy = out == value.ForC() ? value : AttributeValue(out);
      return code;
    };
  }
  if (on_delete != nullptr) {
    key->on_delete = [=](int handle, int key_handle,
                         const AttributeValue& value) {
      return on_delete(FromInt<Handle>(handle), key_handle, value.ForC(),
                       extra_state);
    };
  }
  keyval = Publish(*key);
  return absl::OkStatus();
}

template <typename Owner>
absl::Status FreeKeyval(int& keyval) {
  PCOMM_ASSIGN_OR_RETURN(Keyval* const key, FindKeyval<Owner>(keyval));
  // Libraries free a key in each call of its delete function.
  if (key->handles() > 0) Retire(*key);
  keyval = MPI_KEYVAL_INVALID;
  return absl::OkStatus();
}

template <typename Owner>
absl::Status DeleteAttr(Owner& owner, int keyval) {
  PCOMM_ASSIGN_OR_RETURN(Keyval* const key, FindKeyval<Owner>(keyval));
  return Erase(owner, Ref(*key));
}

template <typename Owner>
absl::Status StoreAttribute(Owner& owner, int keyval, AttributeValue value) {
  PCOMM_ASSIGN_OR_RETURN(Keyval* const found, FindKeyval<Owner>(keyval));
  const Ref<Keyval> key(*found);
  PCOMM_RETURN_IF_ERROR(Erase(owner, key));
  owner.attributes.push_back({key, std::move(value)});
  return absl::OkStatus();
}

// Returns null if the attribute is not set.
template <typename Owner>
absl::StatusOr<const AttributeValue*> FindAttribute(Owner& owner, int keyval) {
  PCOMM_ASSIGN_OR_RETURN(const Keyval* const key, FindKeyval<Owner>(keyval));
  const auto place = PlaceOf(*key, owner.attributes);
  return place == owner.attributes.end() ? nullptr : &place->value;
}

template <typename Owner>
absl::Status SetAttr(Owner& owner, int keyval, void* value) {
  return StoreAttribute(owner, keyval, AttributeValue(value));
}

template <typename Owner>
absl::Status GetAttr(Owner& owner, int keyval, void* result, int& flag) {
  PCOMM_RETURN_IF_ERROR(CheckArray(result, 1, "attribute_val"));
  void* value =
      Owner::kKind == Kind::kComm ? PredefinedAttribute(keyval) : nullptr;
  if (value == nullptr) {
    PCOMM_ASSIGN_OR_RETURN(const AttributeValue* const found,
                           FindAttribute(owner, keyval));
    if (found == nullptr) return Return(flag, 0);
    value = found->ForC();
  }
  *static_cast<void**>(result) = value;
  return Return(flag, 1);
}

template <typename Owner>
absl::Status SetName(Owner& owner, std::string_view name) {
  owner.name = name.substr(0, std::min<size_t>(name.find_last_not_of(' ') + 1,
                                               MPI_MAX_OBJECT_NAME - 1));
  return absl::OkStatus();
}

template <typename Owner>
absl::Status GetName(typename Owner::Handle handle, char* name,
                     int& resultlen) {
  if (handle == Owner::Null())
    return CopyText(Owner::kNullName, name, MPI_MAX_OBJECT_NAME, resultlen);
  PCOMM_ASSIGN_OR_RETURN(const Owner* const owner,
                         FindOrFail<Owner>(handle, "the argument"));
  return CopyText(owner->name, name, MPI_MAX_OBJECT_NAME, resultlen);
}

}  // namespace pcomm::mpi_internal

#endif  // PCOMM_MPI_ATTRIBUTES_H_
