/* The extension module exports this name, and no other. */
{
  global: PyInit__native;
  local: *;
};
