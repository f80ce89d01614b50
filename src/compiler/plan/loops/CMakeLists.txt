# The order of the source's own loops. plan.h tells what is chosen, and group.h how.
target_sources(compiler PRIVATE boxes.c cost.c group.c lockstep.c order.c scan.c splits.c
  stencils.c streams.c)
