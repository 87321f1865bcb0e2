# find_package(pcomm) reads this file, and gets the target pcomm::pcomm.

if(NOT TARGET pcomm::pcomm)
  get_filename_component(_pcomm_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(pcomm::pcomm SHARED IMPORTED)
  set_target_properties(pcomm::pcomm PROPERTIES
    IMPORTED_LOCATION "${_pcomm_prefix}/lib/libpcomm.so.@VERSION@"
    IMPORTED_SONAME "libpcomm.so.@VERSION@"
    INTERFACE_COMPILE_FEATURES cxx_std_20
    INTERFACE_INCLUDE_DIRECTORIES "${_pcomm_prefix}/include;${_pcomm_prefix}/include/pcomm/third_party"
    INTERFACE_LINK_DIRECTORIES "${_pcomm_prefix}/lib/pcomm"
    INTERFACE_LINK_LIBRARIES "-lpcomm_abseil;-pthread")
  unset(_pcomm_prefix)
endif()
