cmake_minimum_required(VERSION 3.13)
project(installed C CXX Fortran)
find_package(MPI 4.1 REQUIRED)
find_package(pcomm 0.1 REQUIRED)

add_executable(census census.c)
target_link_libraries(census MPI::MPI_C)

# MPI::MPI_CXX comes first, as it does when a library brings it.
add_executable(both_interfaces both_interfaces.cc)
target_link_libraries(both_interfaces MPI::MPI_CXX pcomm::mpi)

if(NOT MPI_Fortran_HAVE_F77_HEADER OR NOT MPI_Fortran_HAVE_F90_MODULE)
  message(FATAL_ERROR "FindMPI has missed mpif.h or the module")
endif()
add_executable(with_module with_module.f90)
target_link_libraries(with_module MPI::MPI_Fortran)
