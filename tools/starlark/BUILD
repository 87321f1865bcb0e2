# Starlark that only this repository loads, and the conditions that it selects on.

package(default_visibility = ["//:__subpackages__"])

config_setting(
    name = "libfuzzer",
    define_values = {"pcomm_libfuzzer": "true"},
)

# Stands in for @platforms//:incompatible, whose package needs a download.
constraint_setting(name = "compatibility")

constraint_value(
    name = "incompatible",
    constraint_setting = ":compatibility",
)
