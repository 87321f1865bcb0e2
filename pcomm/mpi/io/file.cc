// This file has the functions of chapter 14 that manipulate a file and set its
// view. data_access.cc has those that read, write and seek.

#include "pcomm/mpi/io/file.h"

#include <fcntl.h>
#include <sys/types.h>

#include <bit>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <numeric>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "mpi.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/spelling.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/mpi/arguments.h"
#include "pcomm/mpi/external32.h"
#include "pcomm/mpi/info.h"
#include "pcomm/mpi/io/agreement.h"

namespace pcomm::mpi_internal {
namespace io {
namespace {

struct NullScope final : ErrorScope {
  static constexpr Kind kKind = File::kKind;
  static constexpr const char* kName = File::kName;

 private:
  void CallProgram(void (*function)(), int& code) override {
    MPI_File handle = MPI_FILE_NULL;
    Unlocked([&] {
      reinterpret_cast<Errhandler::Function<File>*>(function)(&handle, &code);
    });
  }
};

absl::StatusOr<ErrorScope*> FindScope(MPI_File handle) {
  if (handle == MPI_FILE_NULL) return &NullFile();
  return FindOrFail<File>(handle, "file");
}

// ROMIO chooses its driver by such a prefix. Here POSIX serves them all.
std::string PathOf(std::string_view name) {
  for (const std::string_view prefix :
       {"daos:", "gpfs:", "ime:", "lustre:", "nfs:", "panfs:", "pvfs2:",
        "quobyte:", "ufs:", "xfs:"}) {
    if (absl::StartsWithIgnoreCase(name, prefix))
      return std::string(name.substr(prefix.size()));
  }
  return std::string(name);
}

absl::Status CheckAccessMode(int amode) {
  constexpr int kDirections = MPI_MODE_RDONLY | MPI_MODE_WRONLY | MPI_MODE_RDWR;
  constexpr int kOptions = MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_APPEND |
                           MPI_MODE_DELETE_ON_CLOSE | MPI_MODE_UNIQUE_OPEN |
                           MPI_MODE_SEQUENTIAL;
  const auto has = [amode](int modes) { return (amode & modes) != 0; };
  if (has(~(kDirections | kOptions)))
    return Error(MPI_ERR_AMODE, "amode ", amode, " has bits of no file mode");
  if (!std::has_single_bit(static_cast<unsigned>(amode & kDirections))) {
    return Error(MPI_ERR_AMODE,
                 "amode needs exactly one of MPI_MODE_RDONLY, MPI_MODE_WRONLY "
                 "and MPI_MODE_RDWR");
  }
  if (has(MPI_MODE_RDONLY) && has(MPI_MODE_CREATE | MPI_MODE_EXCL))
    return Error(MPI_ERR_AMODE, "MPI_MODE_RDONLY cannot create a file");
  if (has(MPI_MODE_RDWR) && has(MPI_MODE_SEQUENTIAL))
    return Error(MPI_ERR_AMODE, "a sequential file cannot have MPI_MODE_RDWR");
  return absl::OkStatus();
}

// Returns the hint in plain spelling, or an empty text.
std::string HintOf(const Info* info, std::string_view key) {
  const std::string* const value =
      info == nullptr ? nullptr : info->ValueOf(key);
  return value == nullptr ? "" : internal::Plain(*value);
}

// A hint that makes no sense is ignored, as the standard asks.
void TakeHints(File& file, const Info* info) {
  const std::string sieving = HintOf(info, "romio_ds_write");
  if (sieving == "disable") file.sieves_writes = false;
  if (sieving == "enable" || sieving == "automatic") file.sieves_writes = true;
}

mode_t PermissionsIn(const Info* info) {
  const std::string octal = HintOf(info, "file_perm");
  mode_t permissions = 0;
  const auto [end, error] = std::from_chars(
      octal.data(), octal.data() + octal.size(), permissions, 8);
  return error == std::errc() && *end == '\0' ? permissions : 0666;
}

// Rank 0 goes first, so that only one rank creates the file.
absl::Status OpenOnAllRanks(File& file, const std::string& path,
                            mode_t permissions) {
  const auto has = [&](int mode) { return (file.amode & mode) != 0; };
  int flags = has(MPI_MODE_RDONLY)   ? O_RDONLY
              : has(MPI_MODE_WRONLY) ? O_WRONLY
                                     : O_RDWR;
  const bool is_first = file.comm->rank == 0;
  if (is_first && has(MPI_MODE_CREATE))
    flags |= has(MPI_MODE_EXCL) ? O_CREAT | O_EXCL : O_CREAT;
  const auto open = [&]() -> absl::Status {
    PCOMM_ASSIGN_OR_RETURN(file.posix, Unlocked([&] {
                             return PosixFile::Open(path, flags, permissions);
                           }));
    return absl::OkStatus();
  };
  PCOMM_RETURN_IF_ERROR(
      Agree(*file.comm, is_first ? open() : absl::OkStatus()));
  return Agree(*file.comm, is_first ? absl::OkStatus() : open());
}

// Has rank 0 change the file's size, between the accesses of all ranks.
absl::Status ChangeSize(File& file, MPI_Offset size,
                        absl::Status (PosixFile::*change)(int64_t) const) {
  absl::Status status = file.CheckMay(Direction::kWrite);
  status.Update(file.CheckMaySeek());
  if (size < 0)
    status.Update(Error(MPI_ERR_ARG, "size is ", size, ", which is negative"));
  PCOMM_RETURN_IF_ERROR(AgreeOn(*file.comm, status, size, "the size"));
  if (file.comm->rank == 0)
    status = Unlocked([&] { return (*file.posix.*change)(size); });
  return Agree(*file.comm, status);
}

absl::StatusOr<std::shared_ptr<const Shape>> ShapeInFile(Datatype& datatype,
                                                         bool is_external) {
  if (!is_external) return datatype.shape;
  PCOMM_ASSIGN_OR_RETURN(const Ref<Datatype> twin, ExternalTwinOf(datatype));
  return twin->shape;
}

// Returns the shape of an etype or a filetype, if a view may have it. The class
// of a bad shape is the one that programs know from ROMIO.
absl::StatusOr<std::shared_ptr<const Shape>> ShapeInView(const File& file,
                                                         Datatype& datatype,
                                                         const char* role,
                                                         bool is_external) {
  if (!datatype.is_committed)
    return Error(MPI_ERR_TYPE, role, " is not committed; call MPI_Type_commit");
  PCOMM_ASSIGN_OR_RETURN(auto shape, ShapeInFile(datatype, is_external));
  const Order order = OrderOf(*shape);
  if (shape->true_lower() < 0)
    return Error(MPI_ERR_IO, role, " has a negative displacement");
  if (order == Order::kDescending)
    return Error(MPI_ERR_IO, "the displacements of ", role, " decrease");
  if (order == Order::kOverlapping && (file.amode & MPI_MODE_RDONLY) == 0)
    return Error(MPI_ERR_IO, role, " overlaps itself, in a file for writing");
  return shape;
}

absl::StatusOr<TypedView> MakeView(const File& file, int64_t displacement,
                                   MPI_Datatype etype_handle,
                                   MPI_Datatype filetype_handle,
                                   std::string_view datarep) {
  PCOMM_ASSIGN_OR_RETURN(Datatype* const etype,
                         FindOrFail<Datatype>(etype_handle, "etype"));
  PCOMM_ASSIGN_OR_RETURN(Datatype* const filetype,
                         FindOrFail<Datatype>(filetype_handle, "filetype"));
  if (displacement < 0 || displacement >= kOffsetLimit)
    return Error(MPI_ERR_ARG, "no file has a displacement of ", displacement);
  const std::string representation = internal::Plain(datarep);
  const bool is_external = representation == "external32";
  if (!is_external && representation != "native" &&
      representation != "internal") {
    return Error(MPI_ERR_UNSUPPORTED_DATAREP, "the representation is ",
                 internal::Quoted(datarep),
                 ", and not 'native', 'internal' or 'external32'");
  }
  PCOMM_ASSIGN_OR_RETURN(const auto element,
                         ShapeInView(file, *etype, "the etype", is_external));
  PCOMM_ASSIGN_OR_RETURN(
      const auto tile,
      ShapeInView(file, *filetype, "the filetype", is_external));
  if (element->size() == 0) return Error(MPI_ERR_TYPE, "the etype is empty");
  if (tile->size() % element->size() != 0) {
    return Error(MPI_ERR_ARG, "a filetype of ", tile->size(),
                 " bytes is not made of etypes of ", element->size());
  }
  return TypedView{displacement,   Ref(*etype),     Ref(*filetype),
                   representation, element->size(), View(displacement, tile)};
}

absl::StatusOr<int64_t> ByteOffsetOf(const TypedView& view, int64_t offset) {
  PCOMM_ASSIGN_OR_RETURN(
      const int64_t position,
      view.PositionOf(offset, view.stream.is_empty() ? 0 : 1));
  return view.stream.OffsetOf(view.stream.is_empty() ? 0 : position);
}

// Returns the offset in the file at which the shared pointer stands, once all
// ranks have come here.
absl::StatusOr<int64_t> CurrentDisplacement(File& file) {
  PCOMM_RETURN_IF_ERROR(Agree(*file.comm, absl::OkStatus()));
  PCOMM_ASSIGN_OR_RETURN(const int64_t pointer, file.shared_pointer.Get());
  return ByteOffsetOf(*file.view, pointer);
}

// All ranks must be known to have ended their accesses.
absl::Status SetBothPointers(File& file, int64_t offset) {
  file.individual_pointer = offset;
  return file.shared_pointer
      .MoveTogether(*file.comm, [offset](int64_t /*old*/) { return offset; })
      .status();
}

}  // namespace

absl::StatusOr<int64_t> TypedView::PositionOf(int64_t offset,
                                              int64_t size) const {
  if (offset < 0)
    return Error(MPI_ERR_ARG, "the offset is ", offset, ", which is negative");
  if (size > kOffsetLimit || offset > (kOffsetLimit - size) / etype_size ||
      (size > 0 &&
       stream.OffsetOf(offset * etype_size + size - 1) == kOffsetLimit)) {
    return Error(MPI_ERR_ARG, "the view has no ", size, " bytes at offset ",
                 offset);
  }
  return offset * etype_size;
}

}  // namespace io

absl::Status File::CheckMay(io::Direction direction) const {
  if (direction == io::Direction::kRead && (amode & MPI_MODE_WRONLY) != 0)
    return Error(MPI_ERR_ACCESS, internal::Quoted(name),
                 " is open for writing only");
  if (direction == io::Direction::kWrite && (amode & MPI_MODE_RDONLY) != 0)
    return Error(MPI_ERR_READ_ONLY, internal::Quoted(name),
                 " is open for reading only");
  return absl::OkStatus();
}

absl::Status File::CheckMaySeek() const {
  if ((amode & MPI_MODE_SEQUENTIAL) == 0) return absl::OkStatus();
  return Error(MPI_ERR_UNSUPPORTED_OPERATION, internal::Quoted(name),
               " is open with MPI_MODE_SEQUENTIAL");
}

absl::Status File::CheckNoSplitAccess() const {
  if (!split_access) return absl::OkStatus();
  return Error(MPI_ERR_IO, "a split collective on ", internal::Quoted(name),
               " has begun and not ended");
}

ErrorScope& NullFile() {
  static ErrorScope* const scope = [] {
    auto* const made = new io::NullScope();
    made->MakePredefined();
    made->errhandler = Ref(*Find<Errhandler>(MPI_ERRORS_RETURN));
    return made;
  }();
  return *scope;
}

// Opening and closing.

absl::Status FileOpen(MPI_Comm comm, std::string_view filename, int amode,
                      const Info* info, MPI_File& handle) {
  handle = MPI_FILE_NULL;
  PCOMM_ASSIGN_OR_RETURN(Comm* const parent, FindOrFail<Comm>(comm, "comm"));
  PCOMM_RETURN_IF_ERROR(CheckIntra(*parent));
  const auto file = Make<File>();
  file->errhandler = NullFile().errhandler;
  file->name = filename;
  file->amode = amode;
  io::TakeHints(*file, info);
  const mode_t permissions = io::PermissionsIn(info);
  PCOMM_ASSIGN_OR_RETURN(auto bytes,
                         io::MakeView(*file, 0, MPI_BYTE, MPI_BYTE, "native"));
  file->view = std::make_shared<const io::TypedView>(std::move(bytes));

  std::vector<int> ranks(parent->size);
  std::iota(ranks.begin(), ranks.end(), 0);
  PCOMM_ASSIGN_OR_RETURN(file->comm, NewComm(*parent, ranks, "file"));
  PCOMM_RETURN_IF_ERROR(
      io::AgreeOn(*file->comm, io::CheckAccessMode(amode), amode, "amode"));
  const std::string path = io::PathOf(filename);
  PCOMM_RETURN_IF_ERROR(io::OpenOnAllRanks(*file, path, permissions));

  // The program may change its working directory before it closes the file.
  std::error_code error;
  const std::filesystem::path absolute = std::filesystem::absolute(path, error);
  file->absolute_path = error ? path : absolute.string();
  PCOMM_RETURN_IF_ERROR(file->shared_pointer.Open(
      *file->comm, error ? "." : absolute.parent_path().string()));
  if ((amode & MPI_MODE_APPEND) != 0) {
    PCOMM_ASSIGN_OR_RETURN(const int64_t size,
                           io::FromFirstRank(*file->comm, file->posix->Size()));
    PCOMM_RETURN_IF_ERROR(io::SetBothPointers(*file, size));
  }
  handle = Publish(*file);
  return absl::OkStatus();
}

absl::Status FileClose(MPI_File& handle) {
  PCOMM_ASSIGN_OR_RETURN(File* const found, FindToFree<File>(handle));
  const Ref<File> file(*found);
  Retire(*file);
  handle = MPI_FILE_NULL;
  absl::Status status =
      io::Agree(*file->comm, Unlocked([&] { return file->posix->Close(); }));
  file->shared_pointer.Close();
  if ((file->amode & MPI_MODE_DELETE_ON_CLOSE) != 0) {
    // The file is also gone if another handle of it has deleted it.
    absl::Status deleted = file->comm->rank == 0
                               ? io::Unlink(file->absolute_path)
                               : absl::OkStatus();
    if (!deleted.ok() && ClassOf(deleted) == MPI_ERR_NO_SUCH_FILE) deleted = {};
    status.Update(io::Agree(*file->comm, deleted));
  }
  if (!status.ok()) Blame(file.get());
  return status;
}

absl::Status FileDelete(std::string_view filename) {
  return Unlocked([&] { return io::Unlink(io::PathOf(filename)); });
}

// Size and consistency.

absl::Status FileSetSize(File& file, MPI_Offset size) {
  return io::ChangeSize(file, size, &io::PosixFile::Resize);
}

absl::Status FilePreallocate(File& file, MPI_Offset size) {
  return io::ChangeSize(file, size, &io::PosixFile::Preallocate);
}

absl::Status FileGetSize(const File& file, MPI_Offset& size) {
  PCOMM_ASSIGN_OR_RETURN(size, file.posix->Size());
  return absl::OkStatus();
}

absl::Status FileSync(const File& file) {
  return Unlocked([&] { return file.posix->Sync(); });
}

absl::Status FileSetAtomicity(File& file, int flag) {
  absl::Status status;
  if (flag != 0 && !file.posix->can_lock()) {
    status = Error(MPI_ERR_UNSUPPORTED_OPERATION, "the file system of ",
                   internal::Quoted(file.name), " has no locks");
  }
  PCOMM_RETURN_IF_ERROR(
      io::AgreeOn(*file.comm, status, flag != 0 ? 1 : 0, "the flag"));
  file.is_atomic = flag != 0;
  return absl::OkStatus();
}

absl::Status FileGetAtomicity(const File& file, int& flag) {
  return Return(flag, file.is_atomic ? 1 : 0);
}

// Questions and hints.

absl::Status FileGetAmode(const File& file, int& amode) {
  return Return(amode, file.amode);
}

absl::Status FileGetGroup(const File& file, MPI_Group& group) {
  group = Publish(*file.comm->local);
  return absl::OkStatus();
}

absl::Status FileSetInfo(File& file, const Info* info) {
  io::TakeHints(file, info);
  // No rank may sieve while another still writes without locks.
  return io::Agree(*file.comm, absl::OkStatus());
}

absl::Status FileGetInfo(const File& file, MPI_Info& info_used) {
  Info::Entries entries = {
      {"romio_ds_write", file.sieves_writes ? "automatic" : "disable"},
      {"mpi_memory_alloc_kinds", "mpi,system"}};
  if (file.name.size() < MPI_MAX_INFO_VAL)
    entries.emplace_back("filename", file.name);
  info_used = PublishInfo(std::move(entries));
  return absl::OkStatus();
}

// Views.

absl::Status FileSetView(File& file, MPI_Offset disp, MPI_Datatype etype,
                         MPI_Datatype filetype, std::string_view datarep,
                         const Info* info) {
  absl::Status status = file.CheckNoSplitAccess();
  if ((file.amode & MPI_MODE_SEQUENTIAL) != 0) {
    const absl::StatusOr<int64_t> current = io::CurrentDisplacement(file);
    status.Update(current.status());
    if (disp == MPI_DISPLACEMENT_CURRENT) disp = current.value_or(0);
  } else if (disp == MPI_DISPLACEMENT_CURRENT) {
    status.Update(Error(MPI_ERR_ARG,
                        "MPI_DISPLACEMENT_CURRENT needs MPI_MODE_SEQUENTIAL"));
  }
  absl::StatusOr<io::TypedView> view =
      io::MakeView(file, disp, etype, filetype, datarep);
  status.Update(view.status());
  PCOMM_RETURN_IF_ERROR(io::AgreeOn(*file.comm, status,
                                    view.ok() && view->is_external() ? 1 : 0,
                                    "the representation"));
  file.view = std::make_shared<const io::TypedView>(*std::move(view));
  io::TakeHints(file, info);
  return io::SetBothPointers(file, 0);
}

absl::Status FileGetView(const File& file, MPI_Offset& disp,
                         MPI_Datatype& etype, MPI_Datatype& filetype,
                         char* datarep) {
  int length = 0;
  PCOMM_RETURN_IF_ERROR(CopyText(file.view->representation, datarep,
                                 MPI_MAX_DATAREP_STRING, length));
  etype = Publish(*file.view->etype);
  filetype = Publish(*file.view->filetype);
  return Return(disp, file.view->displacement);
}

absl::Status FileGetByteOffset(const File& file, MPI_Offset offset,
                               MPI_Offset& disp) {
  PCOMM_ASSIGN_OR_RETURN(disp, io::ByteOffsetOf(*file.view, offset));
  return absl::OkStatus();
}

template <typename Bytes>
absl::Status FileGetTypeExtent(const File& file, Datatype& datatype,
                               Bytes& extent) {
  PCOMM_ASSIGN_OR_RETURN(const auto shape,
                         io::ShapeInFile(datatype, file.view->is_external()));
  return Return(extent, shape->extent());
}

// Error handlers.

absl::Status FileSetErrhandler(MPI_File file, Errhandler& errhandler) {
  if (file == MPI_FILE_NULL)
    return SetErrhandler(static_cast<io::NullScope&>(NullFile()), errhandler);
  PCOMM_ASSIGN_OR_RETURN(File* const found, FindOrFail<File>(file, "file"));
  absl::Status status = SetErrhandler(*found, errhandler);
  if (!status.ok()) Blame(found);
  return status;
}

absl::Status FileGetErrhandler(MPI_File file, MPI_Errhandler& errhandler) {
  PCOMM_ASSIGN_OR_RETURN(ErrorScope* const scope, io::FindScope(file));
  return GetErrhandler(*scope, errhandler);
}

absl::Status FileCallErrhandler(MPI_File file, int errorcode) {
  PCOMM_ASSIGN_OR_RETURN(ErrorScope* const scope, io::FindScope(file));
  return CallErrhandler(*Ref(*scope), errorcode);
}

}  // namespace pcomm::mpi_internal
