target_sources(kw_core PRIVATE
  excerpts.c explain.c findings.c input.c roofs.c
  code/aarch64.c code/assembly.c code/binary.c code/graph.c code/isa.c code/listing.c
  code/disassembly.c code/riscv.c code/strides.c code/x86.c
  report/json.c report/layers.c report/page.c report/phrases.c report/text.c
  run/counters.c run/trial.c
  verdict/core.c verdict/judge.c
)
kw_embed(kw_core report/page.html report/page.css report/page.js)
