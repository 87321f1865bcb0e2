! This program uses the module in free form. tools/deployments builds it with an installation's mpifort.
! Its argument names a file that it may make.

module callbacks
  implicit none
  include 'mpif.h'
  private
  public :: keep_larger, note_error, failed_handle, failed_code

  integer :: failed_handle = 0, failed_code = MPI_SUCCESS

contains

  subroutine keep_larger(in, inout, count, datatype)
    integer :: count, datatype, in(count), inout(count)
    if (datatype == MPI_INTEGER) inout = max(in, inout)
  end subroutine

  subroutine note_error(handle, code)
    integer :: handle, code
    failed_handle = handle
    failed_code = code
  end subroutine
end module

program with_module
  use, intrinsic :: iso_c_binding
  use callbacks
  use mpi
  implicit none
  integer :: rank, ranks, ierror

  call MPI_Init(ierror)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
  call MPI_Comm_size(comm=MPI_COMM_WORLD, size=ranks, ierror=ierror)
  call check_ring
  call check_operation
  call check_quadruples
  call check_sizes
  call check_window
  call check_file
  call MPI_Finalize(ierror)
  print '(a, i0, a)', 'the module works on ', ranks, ' ranks'

contains

  subroutine expect(holds, what)
    logical :: holds
    character(*) :: what
    if (.not. holds) error stop what
  end subroutine

  subroutine check_ring
    integer :: ring, left, right, sizes(1), coordinates(1), requests(2), index, status(MPI_STATUS_SIZE)
    logical :: periods(1)
    character(4), asynchronous :: word

    call MPI_Cart_create(MPI_COMM_WORLD, 1, [ranks], [.true.], .false., ring, ierror)
    call MPI_Cart_get(ring, 1, sizes, periods, coordinates, ierror)
    call expect(periods(1) .eqv. .true., 'a logical')
    call MPI_Cart_shift(ring, 0, 1, left, right, ierror)
    requests = MPI_REQUEST_NULL
    call MPI_Irecv(word, 4, MPI_CHARACTER, MPI_ANY_SOURCE, MPI_ANY_TAG, ring, requests(2), ierror)
    call MPI_Send('ring', 4, MPI_CHARACTER, right, 7, ring, ierror)
    call MPI_Waitany(2, requests, index, status, ierror)
    call expect(index == 2 .and. word == 'ring', 'a message')
    call expect(status(MPI_SOURCE) == left .and. status(MPI_TAG) == 7, 'a status')
    call MPI_Comm_free(ring, ierror)
  end subroutine

  subroutine check_operation
    integer :: larger, values(2)

    call MPI_Op_create(keep_larger, .true., larger, ierror)
    values = [rank, -rank]
    call MPI_Allreduce(MPI_IN_PLACE, values, 2, MPI_INTEGER, larger, MPI_COMM_WORLD, ierror)
    call expect(all(values == [ranks - 1, 0]), 'an operation')
    call MPI_Op_free(larger, ierror)
  end subroutine

  subroutine check_quadruples
    real(16), parameter :: small = 2.0_16**(-100)
    real(16) :: total, least
    complex(16) :: power

    call MPI_Allreduce(1 + small, total, 1, MPI_REAL16, MPI_SUM, MPI_COMM_WORLD, ierror)
    call MPI_Allreduce(1 - rank * small, least, 1, MPI_REAL16, MPI_MIN, MPI_COMM_WORLD, ierror)
    call expect(nint((total - ranks) / small) == ranks .and. nint((1 - least) / small) == ranks - 1, 'a REAL*16')
    call MPI_Allreduce((0.0_16, 2.0_16), power, 1, MPI_COMPLEX32, MPI_PROD, MPI_COMM_WORLD, ierror)
    call expect(abs(power - (0.0_16, 2.0_16)**ranks) < small, 'a COMPLEX*32')
  end subroutine

  subroutine check_sizes
    complex(selected_real_kind(12)) :: cube(2, 2, 2)
    integer :: datatype, by_value, by_datatype

    call MPI_Sizeof(cube, by_value, ierror)
    call MPI_Type_create_f90_complex(12, MPI_UNDEFINED, datatype, ierror)
    call MPI_Type_size(datatype, by_datatype, ierror)
    call expect(by_value == storage_size(cube) / 8 .and. by_value == by_datatype, 'a size')
  end subroutine

  subroutine check_window
    integer, pointer, volatile :: cell
    type(c_ptr) :: base
    integer(MPI_ADDRESS_KIND) :: value
    integer :: window
    logical :: found

    call MPI_Win_allocate(4_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, base, window, ierror)
    call c_f_pointer(base, cell)
    call MPI_Win_fence(0, window, ierror)
    call MPI_Put(rank, 1, MPI_INTEGER, ranks - 1 - rank, 0_MPI_ADDRESS_KIND, 1, MPI_INTEGER, window, ierror)
    call MPI_Win_fence(0, window, ierror)
    call expect(cell == ranks - 1 - rank, 'a put')
    call MPI_Win_get_attr(window, MPI_WIN_BASE, value, found, ierror)
    call expect(found .and. value == transfer(base, value), 'the base of a window')
    call MPI_Win_get_attr(window, MPI_WIN_SIZE, value, found, ierror)
    call expect(found .and. value == 4, 'the size of a window')
    call MPI_Win_free(window, ierror)
  end subroutine

  subroutine check_file
    character(4096) :: path
    character(MPI_MAX_ERROR_STRING) :: text
    integer(MPI_OFFSET_KIND) :: bytes
    integer :: file, handler, length

    call get_command_argument(1, path)
    call MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_CREATE + MPI_MODE_WRONLY + MPI_MODE_DELETE_ON_CLOSE, &
                       MPI_INFO_NULL, file, ierror)
    call MPI_File_write_ordered(file, rank, 1, MPI_INTEGER, MPI_STATUS_IGNORE, ierror)
    call MPI_Barrier(MPI_COMM_WORLD, ierror)
    call MPI_File_get_size(file, bytes, ierror)
    call expect(ierror == MPI_SUCCESS .and. bytes == 4 * ranks, 'a file')

    call MPI_File_create_errhandler(note_error, handler, ierror)
    call MPI_File_set_errhandler(file, handler, ierror)
    call MPI_Errhandler_free(handler, ierror)
    call MPI_File_read(file, length, 1, MPI_INTEGER, MPI_STATUS_IGNORE, ierror)
    call expect(failed_handle == file .and. failed_code == ierror, 'an error handler')
    call MPI_Error_string(failed_code, text, length, ierror)
    call expect(index(text, 'MPI_File_read') > 0 .and. length == len_trim(text), 'the text of an error')
    call MPI_File_close(file, ierror)
    call expect(file == MPI_FILE_NULL, 'a closed file')
  end subroutine
end program
