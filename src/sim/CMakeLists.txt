# The library has these, and so has kernwright-mca.
set(sources
  analysis.c fast_forward.c plan.c report.c simulate.c
  stages/dispatch.c stages/execute.c stages/front_end.c stages/in_order.c stages/micro_op_queue.c
  stages/retire.c stages/tables.c
  units/blame.c units/last_writers.c units/memory.c units/ports.c units/registers.c
  views/bottlenecks.c views/critical_path.c views/dispatch_statistics.c views/instructions.c
  views/json.c views/page.c views/pressure.c views/register_statistics.c views/retire_statistics.c
  views/scheduler_statistics.c views/summary.c views/tally.c views/timeline.c
)
target_sources(kw_core PRIVATE ${sources})
kw_internal_library(kw_sim ${sources})
target_link_libraries(kw_sim PUBLIC kw_assembly m)
set_target_properties(kw_sim PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
