"""The Bzlmod forms of system_deps and developer_deps."""

load(":developer_deps.bzl", "developer_deps")
load(":system_deps.bzl", "system_deps")

system = module_extension(implementation = lambda _: system_deps())

developer = module_extension(implementation = lambda _: developer_deps())
