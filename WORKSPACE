workspace(name = "pcomm")

load("//tools:deps.bzl", "pcomm_deps")

pcomm_deps()

load("//tools/starlark:developer_deps.bzl", "developer_deps")

developer_deps()
