# What compiled code calls. These files need only libc and libm.
target_sources(kw_core PRIVATE
  amx.c buffers.c call.c failure.c heap.c layers.c quarantine.c references.c symbols.c tls.c
  copy/copy.c copy/permute.c copy/transpose.c
  helpers/half.c helpers/inspect.c helpers/memref.c helpers/print.c helpers/random.c helpers/time.c
  parallel/async.c parallel/cgroup.c parallel/cores.c parallel/openmp.c parallel/spawn.c
  parallel/threads.c
)
