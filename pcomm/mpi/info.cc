// This file has the info objects of chapter 10.

#include "pcomm/mpi/info.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "mpi.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/mpi/arguments.h"
#include "pcomm/mpi/errors.h"

namespace pcomm::mpi_internal {
namespace {

// MPICH's limit does not count the final zero, and the standard's does.
constexpr size_t kLongestKey = 255;

absl::Status CheckKey(std::string_view key) {
  if (!key.empty() && key.size() <= kLongestKey) return absl::OkStatus();
  return Error(MPI_ERR_INFO_KEY, "a key has 1 to ", kLongestKey,
               " bytes, but this one has ", key.size());
}

}  // namespace

const std::string* Info::ValueOf(std::string_view key) const {
  const auto found =
      std::ranges::find(entries, key, &Entries::value_type::first);
  return found == entries.end() ? nullptr : &found->second;
}

void Info::Set(std::string_view key, std::string_view value) {
  const auto found =
      std::ranges::find(entries, key, &Entries::value_type::first);
  if (found == entries.end()) {
    entries.emplace_back(key, value);
  } else {
    found->second = value;
  }
}

void PredefineInfo() { Predefine(MPI_INFO_ENV, new Info()); }

MPI_Info PublishInfo(Info::Entries entries) {
  const auto info = Make<Info>();
  info->entries = std::move(entries);
  return Publish(*info);
}

absl::Status InfoDup(const Info& info, MPI_Info& newinfo) {
  newinfo = PublishInfo(info.entries);
  return absl::OkStatus();
}

absl::Status InfoCreate(MPI_Info& info) { return InfoDup(Info(), info); }

// The result must be the same before MPI_Init, when nothing is known of the
// job.
absl::Status InfoCreateEnv(int /*argc*/, char** /*argv*/, MPI_Info& info) {
  return InfoCreate(info);
}

absl::Status InfoFree(MPI_Info& info) {
  PCOMM_ASSIGN_OR_RETURN(Info* const found, FindToFree<Info>(info));
  Retire(*found);
  info = MPI_INFO_NULL;
  return absl::OkStatus();
}

absl::Status InfoSet(Info& info, std::string_view key, std::string_view value) {
  PCOMM_RETURN_IF_ERROR(CheckKey(key));
  if (value.size() > MPI_MAX_INFO_VAL) {
    return Error(MPI_ERR_INFO_VALUE, "the value has ", value.size(),
                 " bytes, but may have ", MPI_MAX_INFO_VAL);
  }
  info.Set(key, value);
  return absl::OkStatus();
}

absl::Status InfoDelete(Info& info, std::string_view key) {
  PCOMM_RETURN_IF_ERROR(CheckKey(key));
  if (std::erase_if(info.entries,
                    [&](const auto& entry) { return entry.first == key; }) > 0)
    return absl::OkStatus();
  return Error(MPI_ERR_INFO_NOKEY, "the key ", internal::Quoted(key),
               " is not set");
}

absl::Status InfoGetValuelen(const Info& info, std::string_view key,
                             int& valuelen, int& flag) {
  PCOMM_RETURN_IF_ERROR(CheckKey(key));
  const std::string* const value = info.ValueOf(key);
  flag = value != nullptr ? 1 : 0;
  return value == nullptr ? absl::OkStatus()
                          : Return(valuelen, std::ssize(*value));
}

absl::Status InfoGet(const Info& info, std::string_view key, int valuelen,
                     char* value, int& flag) {
  int length = 0;
  PCOMM_RETURN_IF_ERROR(InfoGetValuelen(info, key, length, flag));
  return flag == 0 ? absl::OkStatus()
                   : CopyText(*info.ValueOf(key), value, valuelen + size_t{1},
                              length);
}

absl::Status InfoGetString(const Info& info, std::string_view key, int& buflen,
                           char* value, int& flag) {
  if (buflen < 0)
    return Error(MPI_ERR_ARG, "buflen is ", buflen, ", which is negative");
  int length = 0;
  PCOMM_RETURN_IF_ERROR(InfoGetValuelen(info, key, length, flag));
  if (flag == 0) return absl::OkStatus();
  const int room = std::exchange(buflen, length + 1);
  return room == 0 ? absl::OkStatus()
                   : CopyText(*info.ValueOf(key), value, room, length);
}

absl::Status InfoGetNkeys(const Info& info, int& nkeys) {
  return Return(nkeys, std::ssize(info.entries));
}

absl::Status InfoGetNthkey(const Info& info, int n, char* key) {
  if (n < 0 || n >= std::ssize(info.entries))
    return Error(MPI_ERR_ARG, "n is ", n, ", but there are ",
                 info.entries.size(), " keys");
  int length = 0;
  return CopyText(info.entries[n].first, key, kLongestKey + 1, length);
}

}  // namespace pcomm::mpi_internal
