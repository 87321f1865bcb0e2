C     This program uses mpif.h in fixed form. tools/deployments builds
C     it with an installation's mpifort.
      PROGRAM HEADER
      IMPLICIT NONE
      INCLUDE 'mpif.h'
      INTEGER RANKS, TOTAL, BOUND, IERROR
      LOGICAL FOUND
      DOUBLE PRECISION HALVES, START

      CALL MPI_INIT(IERROR)
      START = MPI_WTIME()
      CALL MPI_COMM_SIZE(MPI_COMM_WORLD, RANKS, IERROR)

C     One subroutine takes buffers of two types.
      CALL MPI_ALLREDUCE(1, TOTAL, 1, MPI_INTEGER, MPI_SUM,
     &     MPI_COMM_WORLD, IERROR)
      IF (TOTAL .NE. RANKS) STOP 1
      HALVES = 0.5D0
      CALL MPI_ALLREDUCE(MPI_IN_PLACE, HALVES, 1, MPI_DOUBLE_PRECISION,
     &     MPI_SUM, MPI_COMM_WORLD, IERROR)
      IF (NINT(2 * HALVES) .NE. RANKS) STOP 2

C     Under MPICH the bound is lower.
      CALL MPI_ATTR_GET(MPI_COMM_WORLD, MPI_TAG_UB, BOUND, FOUND,
     &     IERROR)
      IF (.NOT. FOUND .OR. BOUND .NE. HUGE(BOUND)) STOP 3
      IF (MPI_WTIME() .LE. START) STOP 4
      CALL MPI_FINALIZE(IERROR)
      WRITE (*, '(A, I0, A)') 'mpif.h works on ', RANKS, ' ranks'
      END
