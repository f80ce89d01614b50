# Rewrites of what front ends write into what the schedules read.
target_sources(compiler PRIVATE
  assertions.c complex_bodies.c complex_planes.c divided_loops.c linalg.c scalars.c
)
