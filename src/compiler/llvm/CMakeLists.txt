# From LLVM IR to a linked object.
target_sources(compiler PRIVATE
  bools.c bulk.c codegen.c constants.c emit.c guards.c import.c intrinsics.c lines.c link.c
  machine.c opt.c parts.c slots.c threads.c values.c wrappers.c
  export/export.c export/libraries.c export/localize.c export/targets.c export/tls.c
  export/variants.c workarounds/x86.c
  ../../bridge/codegen.cpp ../../bridge/dwarf.cpp
)
