#ifndef PCOMM_MPI_INFO_H_
#define PCOMM_MPI_INFO_H_

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "mpi.h"
#include "pcomm/mpi/object.h"

namespace pcomm::mpi_internal {

struct Info final : Object {
  using Handle = MPI_Info;
  static constexpr Kind kKind = Kind::kInfo;
  static constexpr const char* kName = "info object";
  static constexpr int kError = MPI_ERR_INFO;

  // The keys are in the order in which they were first set.
  using Entries = std::vector<std::pair<std::string, std::string>>;

  // Returns null if the key is not set.
  const std::string* ValueOf(std::string_view key) const;
  void Set(std::string_view key, std::string_view value);

  Entries entries;
};

void PredefineInfo();

MPI_Info PublishInfo(Info::Entries entries);

}  // namespace pcomm::mpi_internal

#endif  // PCOMM_MPI_INFO_H_
