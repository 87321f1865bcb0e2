#ifndef PCOMM_MPI_IO_FILE_H_
#define PCOMM_MPI_IO_FILE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mpi.h"
#include "pcomm/mpi/comm.h"
#include "pcomm/mpi/datatype.h"
#include "pcomm/mpi/errhandler.h"
#include "pcomm/mpi/io/posix_file.h"
#include "pcomm/mpi/io/shared_pointer.h"
#include "pcomm/mpi/io/view.h"
#include "pcomm/mpi/status.h"

namespace pcomm::mpi_internal {
namespace io {

// Says where an access begins.
enum class Pointer { kNone, kIndividual, kShared };

// These are the choices among the standard's data access routines, but for when
// they return.
struct Routine {
  bool operator==(const Routine&) const = default;

  Direction direction;
  Pointer pointer;
  bool is_collective;
};

// Holds the arguments of MPI_File_set_view, and what follows from them.
struct TypedView {
  // Returns the position in the stream of an offset, which counts etypes.
  // Fails unless `size` bytes from there on lie within a file.
  absl::StatusOr<int64_t> PositionOf(int64_t offset, int64_t size = 0) const;

  bool is_external() const { return representation == "external32"; }

  int64_t displacement;
  Ref<Datatype> etype;
  Ref<Datatype> filetype;
  std::string representation;
  int64_t etype_size;  // An etype has so many bytes in the file.
  View stream;
};

}  // namespace io

struct File final : ErrorScopeOf<File> {
  using Handle = MPI_File;
  static constexpr Kind kKind = Kind::kFile;
  static constexpr const char* kName = "file";
  static constexpr int kError = MPI_ERR_FILE;

  // Both fail if the access mode forbids it.
  absl::Status CheckMay(io::Direction direction) const;
  absl::Status CheckMaySeek() const;

  absl::Status CheckNoSplitAccess() const;

  Ref<Comm> comm;    // The file has it to itself.
  std::string name;  // It is as the program gave it.
  std::string absolute_path;
  int amode = 0;
  std::unique_ptr<io::PosixFile> posix;
  bool is_atomic = false;
  bool sieves_writes = true;
  std::shared_ptr<const io::TypedView> view;

  // Both pointers count etypes.
  int64_t individual_pointer = 0;
  io::SharedPointer shared_pointer;

  // A split collective does all its work when it begins.
  struct SplitAccess {
    io::Routine routine;
    Outcome outcome;
  };
  std::optional<SplitAccess> split_access;
};

// Returns what MPI_FILE_NULL names in the calls on error handlers. It handles
// the errors that belong to no open file, and a new file starts with its
// handler.
ErrorScope& NullFile();

}  // namespace pcomm::mpi_internal

#endif  // PCOMM_MPI_IO_FILE_H_
