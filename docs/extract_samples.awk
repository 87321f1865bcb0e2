# Joins the C++ blocks of Markdown pages into one source file, with a namespace for each page.
#
# A block that starts with its file's name in a comment, or holds a TEST, stands as it is. Any other
# is statements, and becomes a function that returns a status and is never called. The names that
# those take for granted are in sample_context.h.

BEGIN { print "#include \"docs/sample_context.h\"" }

FNR == 1 { ++page }

/^```(cpp|c\+\+)$/ {
  inside = 1
  whole = 0
  block = "#line " (FNR + 1) " \"" FILENAME "\"\n"
  next
}

!inside { next }

/^```$/ {
  inside = 0
  if (!whole) block = "inline absl::Status Line" FNR "() {\n" block "return absl::OkStatus();\n}\n"
  samples = samples "namespace page" page " {\n" block "}\n"
  next
}

/^\/\/ [a-z_]+\.(cc|h)$/ {
  whole = 1
  is_sample["\"" $2 "\""] = 1
}

/^TEST/ { whole = 1 }

/^#include/ {
  if (!($2 in is_sample)) print
  $0 = ""
}

{ block = block $0 "\n" }

END {
  print "#pragma GCC diagnostic ignored \"-Wshadow\""
  print "#pragma GCC diagnostic ignored \"-Wunused-variable\""
  printf "%s", samples
}
