# The hardware model, and the measurements that it rests on and is checked against.
target_sources(kw_core PRIVATE
  host.c predict.c predictor.c store.c
  tables/calibration.c tables/corrections.c tables/families.c tables/hardware.c tables/pattern.c
  tables/traits.c tables/x86.c
  passes/addresses.c passes/chain_bound.c passes/describe.c passes/fold.c passes/front_end.c
  passes/fusion.c passes/port_bound.c passes/rename.c passes/split.c passes/write_back.c
  calibrate/calibrate.c measure/measure.c
)
kw_embed(kw_core measured/znver5.txt)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_sources(kw_core PRIVATE
    calibrate/blockers.c calibrate/experiments.c calibrate/fit.c calibrate/forms.c
    calibrate/stopwatch.c
    measure/gauges.c measure/program.c measure/sandbox.c measure/setups.c measure/tally.c
    measure/timing.c)
endif()
# Each run of `predict` counts a table's names, which takes a tenth as long with vectors.
set_source_files_properties(tables/calibration.c TARGET_DIRECTORY kw_core PROPERTIES COMPILE_OPTIONS -O3)
