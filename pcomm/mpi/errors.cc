// This file has the error classes, codes and texts of chapter 9.

#include "pcomm/mpi/errors.h"

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "mpi.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/mpi/arguments.h"

namespace pcomm::mpi_internal {
namespace {

// The payload is a class, or a code of the program's.
constexpr std::string_view kCodePayload = "pcomm/mpi/code";

// A code is its class, plus this much for each place in the list of recent
// texts.
constexpr int kClasses = 128;
constexpr int kRecentTexts = 127;
static_assert(kClasses * (kRecentTexts + 1) - 1 <= MPI_ERR_LASTCODE);

struct AddedCode {
  int error_class;
  std::string text = {};
};

struct ErrorTexts {
  std::array<std::pair<int, std::string>, kRecentTexts> recent;
  int next_place = 0;
  std::map<int, AddedCode> added;
  int last_added = MPI_ERR_LASTCODE;
  int last_class = MPI_ERR_LASTCODE;
};

ErrorTexts& Texts() {
  static auto* const texts = new ErrorTexts();
  return *texts;
}

constexpr std::pair<int, std::string_view> kTextsOfClasses[] = {
    {MPI_SUCCESS, "no error"},
    {MPI_ERR_BUFFER, "invalid buffer"},
    {MPI_ERR_COUNT, "invalid count"},
    {MPI_ERR_TYPE, "invalid datatype"},
    {MPI_ERR_TAG, "invalid tag"},
    {MPI_ERR_COMM, "invalid communicator"},
    {MPI_ERR_RANK, "invalid rank"},
    {MPI_ERR_REQUEST, "invalid request"},
    {MPI_ERR_ROOT, "invalid root"},
    {MPI_ERR_GROUP, "invalid group"},
    {MPI_ERR_OP, "invalid operation"},
    {MPI_ERR_TOPOLOGY, "invalid topology"},
    {MPI_ERR_DIMS, "invalid dimensions"},
    {MPI_ERR_ARG, "invalid argument"},
    {MPI_ERR_UNKNOWN, "unknown error"},
    {MPI_ERR_TRUNCATE, "message truncated"},
    {MPI_ERR_OTHER, "other error"},
    {MPI_ERR_INTERN, "internal error"},
    {MPI_ERR_PENDING, "the request has not ended"},
    {MPI_ERR_IN_STATUS, "the statuses hold the errors"},
    {MPI_ERR_ACCESS, "access denied"},
    {MPI_ERR_AMODE, "invalid access mode"},
    {MPI_ERR_ASSERT, "invalid assertion"},
    {MPI_ERR_BAD_FILE, "invalid file name"},
    {MPI_ERR_BASE, "invalid base address"},
    {MPI_ERR_CONVERSION, "a conversion failed"},
    {MPI_ERR_DISP, "invalid displacement"},
    {MPI_ERR_DUP_DATAREP, "the data representation exists"},
    {MPI_ERR_FILE_EXISTS, "the file exists"},
    {MPI_ERR_FILE_IN_USE, "the file is in use"},
    {MPI_ERR_FILE, "invalid file"},
    {MPI_ERR_INFO_KEY, "invalid info key"},
    {MPI_ERR_INFO_NOKEY, "no such info key"},
    {MPI_ERR_INFO_VALUE, "invalid info value"},
    {MPI_ERR_INFO, "invalid info object"},
    {MPI_ERR_IO, "input or output failed"},
    {MPI_ERR_KEYVAL, "invalid attribute key"},
    {MPI_ERR_LOCKTYPE, "invalid lock type"},
    {MPI_ERR_NAME, "no such service name"},
    {MPI_ERR_NO_MEM, "out of memory"},
    {MPI_ERR_NOT_SAME, "the ranks' arguments differ"},
    {MPI_ERR_NO_SPACE, "out of space"},
    {MPI_ERR_NO_SUCH_FILE, "no such file"},
    {MPI_ERR_PORT, "invalid port"},
    {MPI_ERR_QUOTA, "quota exceeded"},
    {MPI_ERR_READ_ONLY, "the file is read-only"},
    {MPI_ERR_RMA_ATTACH, "the memory cannot be attached"},
    {MPI_ERR_RMA_CONFLICT, "conflicting accesses to a window"},
    {MPI_ERR_RMA_RANGE, "access outside a window"},
    {MPI_ERR_RMA_SHARED, "the memory cannot be shared"},
    {MPI_ERR_RMA_SYNC, "wrong synchronization of a window"},
    {MPI_ERR_SERVICE, "invalid service name"},
    {MPI_ERR_SIZE, "invalid size"},
    {MPI_ERR_SPAWN, "spawning failed"},
    {MPI_ERR_UNSUPPORTED_DATAREP, "unsupported data representation"},
    {MPI_ERR_UNSUPPORTED_OPERATION, "unsupported operation"},
    {MPI_ERR_WIN, "invalid window"},
    {MPI_ERR_RMA_FLAVOR, "wrong flavor of window"},
    {MPI_ERR_PROC_ABORTED, "a rank has aborted"},
    {MPIX_ERR_PROC_FAILED, "a rank has failed"},
    {MPIX_ERR_PROC_FAILED_PENDING, "a rank that might have sent has failed"},
    {MPIX_ERR_REVOKED, "the communicator is revoked"},
    {MPI_ERR_VALUE_TOO_LARGE, "the value is too large"},
    {MPI_ERR_SESSION, "invalid session"},
    {MPI_ERR_ERRHANDLER, "invalid error handler"},
    {MPI_ERR_ABI, "wrong use of the ABI"},
    {MPI_ERR_LASTCODE, "the last predefined error code"},
};

std::optional<std::string_view> TextOfClass(int error_class) {
  for (const auto& [each, text] : kTextsOfClasses) {
    if (each == error_class) return text;
  }
  return std::nullopt;
}

std::optional<int> ClassOfCode(int code) {
  if (const auto added = Texts().added.find(code); added != Texts().added.end())
    return added->second.error_class;
  if (TextOfClass(code)) return code;
  if (code > 0 && code < kClasses * (kRecentTexts + 1) &&
      TextOfClass(code % kClasses))
    return code % kClasses;
  return std::nullopt;
}

absl::Status NoSuchCode(int code) {
  return Error(MPI_ERR_ARG, "there is no error code ", code);
}

absl::StatusOr<AddedCode*> FindAdded(int code) {
  const auto found = Texts().added.find(code);
  if (found != Texts().added.end()) return &found->second;
  return Error(MPI_ERR_ARG, "the program has added no error code ", code);
}

absl::Status CheckHasNoText(int code, const AddedCode& added) {
  if (added.text.empty()) return absl::OkStatus();
  return Error(MPI_ERR_ARG, code,
               " still has a text; call MPI_Remove_error_string first");
}

}  // namespace

absl::Status NewError(int error_class, std::string_view text) {
  absl::Status error = absl::InvalidArgumentError(text);
  // Cord's constructor from a temporary string has one symbol under g++ and
  // another under clang, so it may be missing from a prebuilt Abseil.
  const std::string digits = absl::StrCat(error_class);
  error.SetPayload(kCodePayload, absl::Cord(digits));
  return error;
}

int ClassOf(const absl::Status& error) {
  if (const auto payload = error.GetPayload(kCodePayload)) {
    if (int code = 0; absl::SimpleAtoi(std::string(*payload), &code))
      return code;
  }
  switch (error.code()) {
    case absl::StatusCode::kOk:
      return MPI_SUCCESS;
    case absl::StatusCode::kInvalidArgument:
      return MPI_ERR_ARG;
    case absl::StatusCode::kResourceExhausted:
      return MPI_ERR_NO_MEM;
    case absl::StatusCode::kUnavailable:
      return MPIX_ERR_PROC_FAILED;
    case absl::StatusCode::kInternal:
      return MPI_ERR_INTERN;
    default:
      return MPI_ERR_OTHER;
  }
}

int CodeOf(const absl::Status& error) {
  const int error_class = ClassOf(error);
  // Programs compare with MPI_ERR_IN_STATUS directly.
  if (error_class <= 0 || error_class >= kClasses ||
      error_class == MPI_ERR_IN_STATUS)
    return error_class;
  ErrorTexts& texts = Texts();
  const int place =
      std::exchange(texts.next_place, (texts.next_place + 1) % kRecentTexts);
  const int code = error_class + kClasses * (place + 1);
  texts.recent[place] = {code, std::string(error.message())};
  return code;
}

absl::Status FromCallback(std::string_view callback, int code) {
  if (code == MPI_SUCCESS) return absl::OkStatus();
  return Error(ClassOfCode(code) ? code : MPI_ERR_OTHER, "the program's ",
               callback, " returned ", code);
}

int& LastUsedCode() { return Texts().last_class; }

absl::Status BadHandle(int error_class, std::string_view parameter,
                       std::string_view kind, uint64_t bits) {
  return NewError(
      error_class,
      absl::StrCat(parameter, " is 0x", absl::Hex(bits), ", which names no ",
                   kind, "; it is null, has been freed, or was never set"));
}

std::optional<std::string> TextOf(int code) {
  const ErrorTexts& texts = Texts();
  if (const auto added = texts.added.find(code); added != texts.added.end())
    return added->second.text;
  const std::optional<int> error_class = ClassOfCode(code);
  if (!error_class) return std::nullopt;
  std::string text(*TextOfClass(*error_class));
  if (code != *error_class && texts.recent[code / kClasses - 1].first == code) {
    absl::StrAppend(&text, ": ", texts.recent[code / kClasses - 1].second);
  }
  return text;
}

absl::Status ErrorClass(int errorcode, int& errorclass) {
  const std::optional<int> found = ClassOfCode(errorcode);
  if (!found) return NoSuchCode(errorcode);
  errorclass = *found;
  return absl::OkStatus();
}

absl::Status ErrorString(int errorcode, char* string, int& resultlen) {
  const std::optional<std::string> text = TextOf(errorcode);
  if (!text) return NoSuchCode(errorcode);
  return CopyText(*text, string, MPI_MAX_ERROR_STRING, resultlen);
}

absl::Status AddErrorClass(int& errorclass) {
  ErrorTexts& texts = Texts();
  errorclass = texts.last_class = ++texts.last_added;
  texts.added.emplace(errorclass, AddedCode{errorclass});
  return absl::OkStatus();
}

absl::Status AddErrorCode(int errorclass, int& errorcode) {
  if (ClassOfCode(errorclass) != errorclass)
    return Error(MPI_ERR_ARG, "there is no error class ", errorclass);
  errorcode = ++Texts().last_added;
  Texts().added.emplace(errorcode, AddedCode{errorclass});
  return absl::OkStatus();
}

absl::Status AddErrorString(int errorcode, std::string_view string) {
  PCOMM_ASSIGN_OR_RETURN(AddedCode* const added, FindAdded(errorcode));
  if (string.size() >= MPI_MAX_ERROR_STRING) {
    return Error(MPI_ERR_ARG, "the text has ", string.size(),
                 " bytes, but may have ", MPI_MAX_ERROR_STRING - 1);
  }
  added->text = string;
  return absl::OkStatus();
}

absl::Status RemoveErrorString(int errorcode) {
  return AddErrorString(errorcode, "");
}

absl::Status RemoveErrorCode(int errorcode) {
  PCOMM_ASSIGN_OR_RETURN(const AddedCode* const added, FindAdded(errorcode));
  if (added->error_class == errorcode)
    return Error(MPI_ERR_ARG, errorcode,
                 " is a class; call MPI_Remove_error_class");
  PCOMM_RETURN_IF_ERROR(CheckHasNoText(errorcode, *added));
  Texts().added.erase(errorcode);
  return absl::OkStatus();
}

absl::Status RemoveErrorClass(int errorclass) {
  PCOMM_ASSIGN_OR_RETURN(const AddedCode* const added, FindAdded(errorclass));
  if (added->error_class != errorclass)
    return Error(MPI_ERR_ARG, errorclass,
                 " is a code; call MPI_Remove_error_code");
  PCOMM_RETURN_IF_ERROR(CheckHasNoText(errorclass, *added));
  int last_class = MPI_ERR_LASTCODE;
  for (const auto& [code, each] : Texts().added) {
    if (code == errorclass) continue;
    if (each.error_class == errorclass)
      return Error(MPI_ERR_ARG, "the class still has the code ", code);
    if (each.error_class == code) last_class = code;
  }
  Texts().added.erase(errorclass);
  Texts().last_class = last_class;
  return absl::OkStatus();
}

}  // namespace pcomm::mpi_internal
