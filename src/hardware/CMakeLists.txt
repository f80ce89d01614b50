# The hardware model, and the measurements that it is checked against.
target_sources(kw_core PRIVATE
  host.c predict.c predictor.c
  tables/corrections.c tables/families.c tables/hardware.c tables/pattern.c tables/traits.c
  tables/x86.c
  passes/addresses.c passes/chain_bound.c passes/describe.c passes/fold.c passes/front_end.c
  passes/port_bound.c passes/rename.c passes/split.c passes/write_back.c
  measure/measure.c
)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_sources(kw_core PRIVATE
    measure/gauges.c measure/program.c measure/sandbox.c measure/setups.c measure/tally.c
    measure/timing.c)
endif()
