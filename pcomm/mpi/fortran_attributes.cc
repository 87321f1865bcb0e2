#include "pcomm/mpi/fortran_attributes.h"

#include <type_traits>

#include "absl/status/status.h"
#include "mpi.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/mpi/arguments.h"
#include "pcomm/mpi/attributes.h"
#include "pcomm/mpi/call.h"
#include "pcomm/mpi/comm.h"
#include "pcomm/mpi/datatype.h"
#include "pcomm/mpi/object.h"
#include "pcomm/mpi/one_sided/win.h"

namespace pcomm::mpi_internal {
namespace {

// Fortran passes every argument by its address.
template <typename Integer>
void AdoptSubroutines(const FortranKeyval& arguments, Keyval& key) {
  using Copy = void(int*, int*, Integer*, Integer*, Integer*, int*, int*);
  using Delete = void(int*, int*, Integer*, Integer*, int*);
  key.on_copy = [arguments](int handle, int keyval, const AttributeValue& value,
                            auto& copy) {
    auto extra_state = static_cast<Integer>(arguments.extra_state);
    auto in = static_cast<Integer>(value.ForFortran());
    Integer out = in;
    int flag = 0;
    int code = MPI_SUCCESS;
    reinterpret_cast<Copy*>(arguments.copy_fn)(&handle, &keyval, &extra_state,
                                               &in, &out, &flag, &code);
    // An address of C's stays one, unless the subroutine has changed it.
    if (flag != 0) copy = out == in ? value : AttributeValue(MPI_Aint{out});
    return code;
  };
  key.on_delete = [arguments](int handle, int keyval,
                              const AttributeValue& value) {
    auto extra_state = static_cast<Integer>(arguments.extra_state);
    auto integer = static_cast<Integer>(value.ForFortran());
    int code = MPI_SUCCESS;
    reinterpret_cast<Delete*>(arguments.delete_fn)(&handle, &keyval, &integer,
                                                   &extra_state, &code);
    return code;
  };
}

// Calls `function` with the std::type_identity of that kind of object.
template <typename Function>
int WithOwnerType(OwnerKind kind, Function function) {
  if (kind == OwnerKind::kWin) return function(std::type_identity<Win>());
  if (kind == OwnerKind::kType) return function(std::type_identity<Datatype>());
  return function(std::type_identity<Comm>());
}

// Does what a generated wrapper does, for a `function` of the object.
template <typename Function>
int CallOnOwner(const char* name, OwnerKind kind, int handle,
                Function function) {
  return WithOwnerType(kind, [&]<typename Owner>(std::type_identity<Owner>) {
    Call call(name);
    Owner* const owner = call.Find<Owner>(
        FromInt<typename Owner::Handle>(handle), "the first argument");
    return call.ok() ? call.End(function(*owner)) : call.Fail();
  });
}

}  // namespace

int MPIR_Fortran_create_keyval(const char* name, OwnerKind kind,
                               const FortranKeyval* arguments, int* keyval) {
  return WithOwnerType(kind, [&]<typename Owner>(std::type_identity<Owner>) {
    Call call(name);
    if (!call.ok()) return call.Fail();
    const auto key = Make<Keyval>();
    key->owner = Owner::kKind;
    if (arguments->has_default_integers) {
      AdoptSubroutines<MPI_Fint>(*arguments, *key);
    } else {
      AdoptSubroutines<MPI_Aint>(*arguments, *key);
    }
    *keyval = Publish(*key);
    return MPI_SUCCESS;
  });
}

int MPIR_Fortran_set_attr(const char* name, OwnerKind kind, int handle,
                          int keyval, MPI_Aint value) {
  return CallOnOwner(name, kind, handle, [&](auto& owner) {
    return StoreAttribute(owner, keyval, AttributeValue(value));
  });
}

int MPIR_Fortran_get_attr(const char* name, OwnerKind kind, int handle,
                          int keyval, MPI_Aint* value, int* flag) {
  return CallOnOwner(name, kind, handle, [&](auto& owner) -> absl::Status {
    PCOMM_ASSIGN_OR_RETURN(const AttributeValue* const found,
                           FindAttribute(owner, keyval));
    if (found != nullptr) *value = found->ForFortran();
    return Return(*flag, found != nullptr ? 1 : 0);
  });
}

}  // namespace pcomm::mpi_internal
