# The repository's root. Users depend on //pcomm.

exports_files(["README.md"])

# The packages that may see the layers below the public API.
package_group(
    name = "internals",
    packages = [
        "//pcomm/...",
        "//testing/...",
        "//tools/...",
    ],
)
