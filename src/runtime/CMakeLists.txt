# What compiled code calls. These files need only libc and libm.
target_sources(kw_core PRIVATE
  amx.c
  async.c
  buffers.c
  call.c
  cgroup.c
  cores.c
  failure.c
  half.c
  heap.c
  inspect.c
  memref.c
  openmp.c
  print.c
  quarantine.c
  random.c
  references.c
  spawn.c
  symbols.c
  threads.c
  time.c
  tls.c
)
