# The `pcomm` program, the Bazel wrapper, and the macro that declares pcomm's dependencies.
