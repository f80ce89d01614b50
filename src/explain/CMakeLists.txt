target_sources(kw_core PRIVATE
  excerpts.c explain.c findings.c input.c objects.c roofs.c versions.c
  code/aarch64.c code/assembly.c code/binary.c code/graph.c code/isa.c code/listing.c
  code/disassembly.c code/riscv.c code/strides.c code/x86.c
  code/files.c code/ifuncs.c code/names.c code/switches.c
  program/hot_code.c program/nests.c program/profile.c program/trips.c
  record/perf_events.c record/perf_file.c record/perf_records.c record/perf_stream.c
  record/proc.c record/record.c record/recording.c record/supervisor.c record/tracer.c
  report/json.c report/layers.c report/page.c report/phrases.c report/text.c
  run/counters.c run/trial.c
  verdict/chains.c verdict/core.c verdict/judge.c
)
kw_embed(kw_core report/page.html report/page.css report/page.js)
