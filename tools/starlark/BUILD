# Starlark that only this repository loads, and the conditions that it selects on.

package(default_visibility = ["//:__subpackages__"])

config_setting(
    name = "libfuzzer",
    define_values = {"pcomm_libfuzzer": "true"},
)
