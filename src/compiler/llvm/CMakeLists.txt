# From LLVM IR to a linked object.
target_sources(compiler PRIVATE
  bools.c bulk.c codegen.c constants.c emit.c export.c guards.c import.c intrinsics.c libraries.c
  lines.c link.c localize.c machine.c opt.c parts.c threads.c tls.c values.c wrappers.c workarounds/x86.c
  ../../bridge/codegen.cpp ../../bridge/dwarf.cpp
)
