# The repository's root. Users depend on //pcomm.

exports_files(["README.md"])
