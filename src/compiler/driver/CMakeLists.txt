# A job from end to end, and the table of the lowering's steps.
target_sources(compiler PRIVATE compile.c exporting.c interpreting.c main.c pipeline.c source.c)
