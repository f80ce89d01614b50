# `verify`: compiled code against the interpreter.
target_sources(kw_core PRIVATE blame.c compare.c draw.c report.c verify.c version.c)
