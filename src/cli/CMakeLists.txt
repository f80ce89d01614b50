kw_internal_library(kw_flags flags.c)
target_link_libraries(kw_flags PUBLIC kw_base)

add_executable(kernwright_cli
  blocks.c
  guard.c
  kernel.c
  listing.c
  main.c
  option_flags.c
  output.c
  progress.c
  questions.c
  target_flags.c
  verbs/bench.c
  verbs/cache.c
  verbs/calibrate.c
  verbs/compare.c
  verbs/devices.c
  verbs/explain.c
  verbs/export.c
  verbs/measure.c
  verbs/opt.c
  verbs/predict.c
  verbs/profile.c
  verbs/program.c
  verbs/program_profile.c
  verbs/run.c
  verbs/target.c
  verbs/verify.c
  verbs/version.c
)
set_target_properties(kernwright_cli PROPERTIES OUTPUT_NAME kernwright)
target_link_libraries(kernwright_cli PRIVATE kernwright kw_flags kw_format kw_jansson)
