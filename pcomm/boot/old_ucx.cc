// Tests load this library, which says that it is UCX 1.13.

extern "C" void ucp_get_version(unsigned* major, unsigned* minor,
                                unsigned* release) {
  *major = 1;
  *minor = 13;
  *release = 1;
}
