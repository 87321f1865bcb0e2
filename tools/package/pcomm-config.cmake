# find_package(pcomm) reads this file, and gets the target pcomm::pcomm. pcomm::mpi adds MPI on the same engine.

if(NOT TARGET pcomm::pcomm)
  get_filename_component(_pcomm_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(pcomm::pcomm SHARED IMPORTED)
  set_target_properties(pcomm::pcomm PROPERTIES
    IMPORTED_LOCATION "${_pcomm_prefix}/lib/pcomm/libpcomm.so.@VERSION@"
    IMPORTED_SONAME "libpcomm.so.@VERSION@"
    INTERFACE_COMPILE_FEATURES cxx_std_20
    INTERFACE_INCLUDE_DIRECTORIES
      "${_pcomm_prefix}/lib/pcomm/include;${_pcomm_prefix}/lib/pcomm/include/pcomm/third_party"
    INTERFACE_LINK_DIRECTORIES "${_pcomm_prefix}/lib/pcomm"
    INTERFACE_LINK_LIBRARIES "-lpcomm_abseil;-pthread")
  add_library(pcomm::mpi SHARED IMPORTED)
  set_target_properties(pcomm::mpi PROPERTIES
    IMPORTED_LOCATION "${_pcomm_prefix}/lib/pcomm/libpcomm_mpi.so.@VERSION@"
    IMPORTED_SONAME "libpcomm_mpi.so.@VERSION@"
    INTERFACE_INCLUDE_DIRECTORIES "${_pcomm_prefix}/include"
    # It must come before libmpi.so, which another target may bring.
    INTERFACE_LINK_OPTIONS "LINKER:--push-state,--no-as-needed,-lpcomm_mpi,--pop-state"
    INTERFACE_LINK_LIBRARIES pcomm::pcomm)
  unset(_pcomm_prefix)
endif()
