# Code for the source's own loops, written from their plan.
target_sources(compiler PRIVATE box.c divergence.c emit.c formulas.c lockstep.c loops.c noalias.c
  shifts.c streams.c)
