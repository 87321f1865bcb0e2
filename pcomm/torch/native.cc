// This is the extension module pcomm_torch._native. It knows addresses and no
// tensors, and uses only Python's stable ABI, so one build serves many releases
// of both. pcomm_torch/_native.pyi has the contracts.

#define PY_SSIZE_T_CLEAN
#define Py_LIMITED_API 0x030a0000
#include <python3.13/Python.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "pcomm/collective/call.h"
#include "pcomm/core/request.h"
#include "pcomm/core/tagged.h"
#include "pcomm/torch/interrupts.h"
#include "pcomm/torch/member.h"
#include "pcomm/torch/reducers.h"

namespace pcomm::torch_internal {
namespace {

using collective_internal::Collective;
using internal::Deadline;
using internal::ElementType;

PyObject* error_class = nullptr;
PyObject* timeout_class = nullptr;

// An exception that a callback or a signal handler has raised comes first.
PyObject* Raise(const absl::Status& status) {
  if (PyErr_Occurred() != nullptr) return nullptr;
  const std::string message(status.message());
  return PyErr_Format(
      absl::IsDeadlineExceeded(status) ? timeout_class : error_class, "%s",
      message.c_str());
}

PyObject* NoneOrRaise(const absl::Status& status) {
  return status.ok() && PyErr_Occurred() == nullptr ? Py_NewRef(Py_None)
                                                    : Raise(status);
}

// These two are no guard objects, because Python ends a daemon thread by
// unwinding it from where it takes the interpreter's lock.
template <typename Function>
auto WithoutInterpreter(Function function) {
  PyThreadState* const thread = PyEval_SaveThread();
  auto result = function();
  PyEval_RestoreThread(thread);
  return result;
}

// `function` returns false if it has raised an exception, which then stays set
// until the module's call returns.
template <typename Function>
absl::Status WithInterpreter(Function function) {
  const PyGILState_STATE state = PyGILState_Ensure();
  const bool ok = PyErr_Occurred() == nullptr && function();
  PyGILState_Release(state);
  return ok ? absl::OkStatus() : absl::CancelledError("it was interrupted");
}

// Python holds each of these in a capsule.

struct Group {
  static constexpr char kName[] = "pcomm_torch.Group";
  std::shared_ptr<Member> member;  // This is null after `leave`.
};

struct Request {
  static constexpr char kName[] = "pcomm_torch.Request";
  internal::Handle<internal::RequestState> state;
  std::stop_token stop;
};

struct AllReducePlan {
  static constexpr char kName[] = "pcomm_torch.AllReducePlan";
  ElementType type;
  collective_internal::Reducer reducer;
  size_t size;
};

template <typename T>
T* Unwrap(PyObject* capsule) {
  return static_cast<T*>(PyCapsule_GetPointer(capsule, T::kName));
}

template <typename T>
PyObject* Wrap(T value) {
  return PyCapsule_New(new T(std::move(value)), T::kName,
                       [](PyObject* capsule) { delete Unwrap<T>(capsule); });
}

// These are converters for PyArg_ParseTuple.

int ToMember(PyObject* capsule, void* member) {
  const Group* const group = Unwrap<Group>(capsule);
  if (group == nullptr) return 0;
  if (group->member == nullptr) {
    PyErr_SetString(error_class, "the process group has been destroyed");
    return 0;
  }
  *static_cast<std::shared_ptr<Member>*>(member) = group->member;
  return 1;
}

int ToRequest(PyObject* capsule, void* request) {
  *static_cast<Request**>(request) = Unwrap<Request>(capsule);
  return PyErr_Occurred() == nullptr;
}

int ToSizes(PyObject* list, void* result) {
  auto& sizes = *static_cast<std::vector<size_t>*>(result);
  for (Py_ssize_t index = 0; index < PyList_Size(list); ++index) {
    sizes.push_back(PyLong_AsSize_t(PyList_GetItem(list, index)));
  }
  return PyErr_Occurred() == nullptr;
}

struct Memory {
  std::span<std::byte> bytes;
  std::vector<size_t> counts;
  std::vector<size_t> displacements;
};

int ToMemory(PyObject* tuple, void* result) {
  auto& memory = *static_cast<Memory*>(result);
  PyObject* address = nullptr;
  Py_ssize_t size = 0;
  if (!PyArg_ParseTuple(tuple, "On|O&O&", &address, &size, ToSizes,
                        &memory.counts, ToSizes, &memory.displacements)) {
    return 0;
  }
  memory.bytes = {static_cast<std::byte*>(PyLong_AsVoidPtr(address)),
                  static_cast<size_t>(size)};
  return PyErr_Occurred() == nullptr;
}

int ToCollective(PyObject* text, void* collective) {
  const char* const name = PyUnicode_AsUTF8AndSize(text, nullptr);
  if (name == nullptr) return 0;
  for (uint8_t index = 0; Collective{index} < Collective::kSplit; ++index) {
    if (NameOf(Collective{index}) != name) continue;
    *static_cast<Collective*>(collective) = Collective{index};
    return 1;
  }
  PyErr_Format(PyExc_ValueError, "there is no collective %s", name);
  return 0;
}

// Calls `function` with a deadline, and without the interpreter's lock.
template <typename Function>
auto WaitIn(Function function, std::stop_token stop, double seconds,
            PyObject* on_pause) {
  const WaitOptions options = {absl::Seconds(seconds), std::move(stop)};
  const auto look_for_interrupts = [on_pause] {
    return WithInterpreter([on_pause] {
      if (PyErr_CheckSignals() != 0) return false;
      PyObject* const result = PyObject_CallNoArgs(on_pause);
      Py_DecRef(result);
      return result != nullptr;
    });
  };
  const Deadline::InterruptHook hook = look_for_interrupts;
  return WithoutInterpreter([&] { return function(Deadline(options, &hook)); });
}

PyObject* GroupOrRaise(absl::StatusOr<std::shared_ptr<Member>> member) {
  return member.ok() ? Wrap(Group{*std::move(member)}) : Raise(member.status());
}

bool CallAllGather(PyObject* all_gather, std::span<const std::byte> mine,
                   std::span<std::byte> all) {
  PyObject* const gathered = PyObject_CallFunction(
      all_gather, "y#", mine.data(), static_cast<Py_ssize_t>(mine.size()));
  if (gathered == nullptr) return false;
  const bool fits = std::cmp_equal(PyBytes_Size(gathered), all.size());
  if (fits) {
    std::copy_n(reinterpret_cast<const std::byte*>(PyBytes_AsString(gathered)),
                all.size(), all.data());
  } else {
    PyErr_SetString(error_class,
                    "the ranks' entries in the store differ in size");
  }
  Py_DecRef(gathered);
  return fits;
}

PyObject* Join(PyObject* /*module*/, PyObject* arguments) {
  Bootstrap bootstrap;
  PyObject* all_gather = nullptr;
  if (!PyArg_ParseTuple(arguments, "iiO", &bootstrap.rank, &bootstrap.size,
                        &all_gather)) {
    return nullptr;
  }
  bootstrap.all_gather = [all_gather](auto mine, auto all) {
    return WithInterpreter(
        [&] { return CallAllGather(all_gather, mine, all); });
  };
  return GroupOrRaise(
      WithoutInterpreter([&] { return Member::Join(bootstrap); }));
}

PyObject* Shrink(PyObject* /*module*/, PyObject* arguments) {
  std::shared_ptr<Member> member;
  std::vector<size_t> numbers;
  int revokes = 0;
  double seconds = 0;
  PyObject* on_pause = nullptr;
  if (!PyArg_ParseTuple(arguments, "O&O&pdO", ToMember, &member, ToSizes,
                        &numbers, &revokes, &seconds, &on_pause)) {
    return nullptr;
  }
  std::vector<Rank> survivors;
  survivors.reserve(numbers.size());
  for (const size_t rank : numbers)
    survivors.emplace_back(static_cast<int>(rank));
  return GroupOrRaise(WaitIn(
      [&](const Deadline& deadline) {
        return member->Shrink(survivors, revokes != 0, deadline);
      },
      member->stop(), seconds, on_pause));
}

PyObject* Leave(PyObject* /*module*/, PyObject* arguments) {
  PyObject* capsule = nullptr;
  double seconds = 0;
  if (!PyArg_ParseTuple(arguments, "Od", &capsule, &seconds)) return nullptr;
  Group* const group = Unwrap<Group>(capsule);
  if (group == nullptr) return nullptr;
  std::shared_ptr<Member> member = std::move(group->member);
  return NoneOrRaise(WithoutInterpreter([&] {
    if (member != nullptr) member->Leave(absl::Seconds(seconds));
    member.reset();
    return absl::OkStatus();
  }));
}

PyObject* PerformIn(const Member& member,
                    const collective_internal::CollectiveCall& call,
                    double seconds, PyObject* on_pause) {
  return NoneOrRaise(WaitIn(
      [&](const Deadline& deadline) {
        return collective_internal::Perform(member.group(), call, deadline);
      },
      member.stop(), seconds, on_pause));
}

PyObject* Perform(PyObject* /*module*/, PyObject* arguments) {
  std::shared_ptr<Member> member;
  Collective collective = {};
  const char* dtype = nullptr;
  unsigned element_size = 0;
  const char* label = nullptr;
  Memory in;
  Memory out;
  int root = 0;
  const char* reduction = nullptr;
  double seconds = 0;
  PyObject* on_pause = nullptr;
  if (!PyArg_ParseTuple(arguments, "O&O&(sI)sO&O&izdO", ToMember, &member,
                        ToCollective, &collective, &dtype, &element_size,
                        &label, ToMemory, &in, ToMemory, &out, &root,
                        &reduction, &seconds, &on_pause)) {
    return nullptr;
  }
  const absl::StatusOr<collective_internal::Reducer> reducer =
      reduction == nullptr ? collective_internal::Reducer()
                           : FindReducer(dtype, reduction);
  if (!reducer.ok()) return Raise(reducer.status());
  const ElementType type({label, element_size, element_size});
  return PerformIn(*member,
                   {.collective = collective,
                    .type = type,
                    .buffers = {in.bytes, out.bytes},
                    .root = root,
                    .reducer = *reducer,
                    .in_blocks = {in.counts, in.displacements},
                    .out_blocks = {out.counts, out.displacements}},
                   seconds, on_pause);
}

PyObject* PlanAllReduce(PyObject* /*module*/, PyObject* arguments) {
  const char* dtype = nullptr;
  unsigned element_size = 0;
  const char* label = nullptr;
  const char* reduction = nullptr;
  Py_ssize_t size = 0;
  if (!PyArg_ParseTuple(arguments, "(sI)ssn", &dtype, &element_size, &label,
                        &reduction, &size)) {
    return nullptr;
  }
  const auto reducer = FindReducer(dtype, reduction);
  if (!reducer.ok()) return Raise(reducer.status());
  return Wrap(AllReducePlan{ElementType({label, element_size, element_size}),
                            *reducer, static_cast<size_t>(size)});
}

PyObject* AllReduce(PyObject* /*module*/, PyObject* const* arguments,
                    Py_ssize_t count) {
  if (count != 5) return PyErr_Format(PyExc_TypeError, "it takes 5 arguments");
  std::shared_ptr<Member> member;
  if (!ToMember(arguments[0], &member)) return nullptr;
  const AllReducePlan* const plan = Unwrap<AllReducePlan>(arguments[1]);
  auto* const address = static_cast<std::byte*>(PyLong_AsVoidPtr(arguments[2]));
  const double seconds = PyFloat_AsDouble(arguments[3]);
  if (PyErr_Occurred() != nullptr) return nullptr;
  const std::span bytes(address, plan->size);
  return PerformIn(*member,
                   {.collective = Collective::kAllReduce,
                    .type = plan->type,
                    .buffers = {bytes, bytes},
                    .reducer = plan->reducer},
                   seconds, arguments[4]);
}

// A request points at its type, which therefore lasts as long as the process.
// The interpreter's lock guards the table.
const ElementType& LastingType(const std::string& name, uint32_t size) {
  static auto& types = *new std::map<std::string, ElementType>();
  return types.try_emplace(name, internal::TypeShape{name, size, size})
      .first->second;
}

PyObject* StartTransfer(PyObject* /*module*/, PyObject* arguments) {
  std::shared_ptr<Member> member;
  int sends = 0;
  int peer = 0;
  int tag = 0;
  const char* dtype = nullptr;
  unsigned element_size = 0;
  Memory memory;
  if (!PyArg_ParseTuple(arguments, "O&pii(sI)O&", ToMember, &member, &sends,
                        &peer, &tag, &dtype, &element_size, ToMemory,
                        &memory)) {
    return nullptr;
  }
  const internal::Buffer buffer = {&LastingType(dtype, element_size),
                                   memory.bytes.data(), memory.bytes.size()};
  const auto start = [&] {
    if (sends) return StartSend(member->group(), Rank(peer), Tag(tag), buffer);
    return StartReceive(member->group(),
                        {peer < 0 ? kAnyRank : Rank(peer), Tag(tag)}, buffer);
  };
  return Wrap(Request{WithoutInterpreter(start), member->stop()});
}

PyObject* Wait(PyObject* /*module*/, PyObject* arguments) {
  Request* request = nullptr;
  double seconds = 0;
  PyObject* on_pause = nullptr;
  if (!PyArg_ParseTuple(arguments, "O&dO", ToRequest, &request, &seconds,
                        &on_pause)) {
    return nullptr;
  }
  const absl::Status status = WaitIn(
      [&](const Deadline& deadline) {
        return internal::Wait(request->state.get(), deadline);
      },
      request->stop, seconds, on_pause);
  if (!status.ok() || PyErr_Occurred() != nullptr) return Raise(status);
  return PyLong_FromLong(EnvelopeOf(request->state.get()).source.value());
}

PyObject* Test(PyObject* /*module*/, PyObject* capsule) {
  const Request* const request = Unwrap<Request>(capsule);
  if (request == nullptr) return nullptr;
  return PyBool_FromLong(WithoutInterpreter([&] {
    return internal::Test(request->state.get()) !=
           internal::RequestStage::kPending;
  }));
}

PyObject* Release(PyObject* /*module*/, PyObject* capsule) {
  Request* const request = Unwrap<Request>(capsule);
  if (request == nullptr) return nullptr;
  request->state.reset();
  return Py_NewRef(Py_None);
}

PyObject* Interrupts(PyObject* /*module*/, PyObject* /*nothing*/) {
  return PyLong_FromUnsignedLong(CountInterrupts());
}

PyMethodDef functions[] = {
    {"join", Join, METH_VARARGS, nullptr},
    {"shrink", Shrink, METH_VARARGS, nullptr},
    {"leave", Leave, METH_VARARGS, nullptr},
    {"perform", Perform, METH_VARARGS, nullptr},
    {"plan_all_reduce", PlanAllReduce, METH_VARARGS, nullptr},
    // Python casts the function back, by its flag.
    {"all_reduce",
     reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(AllReduce)),
     METH_FASTCALL, nullptr},
    {"start_transfer", StartTransfer, METH_VARARGS, nullptr},
    {"wait", Wait, METH_VARARGS, nullptr},
    {"test", Test, METH_O, nullptr},
    {"release", Release, METH_O, nullptr},
    {"count_interrupts", Interrupts, METH_NOARGS, nullptr},
    {},
};

PyObject* NewModule() {
  static PyModuleDef definition = {};
  definition.m_base = PyModuleDef_HEAD_INIT;
  definition.m_name = "pcomm_torch._native";
  definition.m_size = -1;
  definition.m_methods = functions;
  PyObject* const module = PyModule_Create(&definition);
  if (module == nullptr) return nullptr;
  error_class =
      PyErr_NewException("pcomm_torch._native.Error", nullptr, nullptr);
  timeout_class =
      PyErr_NewException("pcomm_torch._native.Timeout", error_class, nullptr);
  if (PyModule_AddObjectRef(module, "Error", error_class) == 0 &&
      PyModule_AddObjectRef(module, "Timeout", timeout_class) == 0) {
    return module;
  }
  Py_DecRef(module);
  return nullptr;
}

}  // namespace
}  // namespace pcomm::torch_internal

// NOLINTNEXTLINE(bugprone-reserved-identifier): Python derives the name.
PyMODINIT_FUNC PyInit__native() { return pcomm::torch_internal::NewModule(); }
