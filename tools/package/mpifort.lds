/* The Fortran library exports its subroutines and common blocks, and no other name. */
{
  global: mpi*; pmpi_*; __mpi_sizeofs_MOD_*;
  local: *;
};
