/* The MPI libraries export these names, and no other. */
{
  global: MPI_*; MPII_*; MPIR_*; MPIX_*; PMPI_*; PMPIX_*;
  local: *;
};
