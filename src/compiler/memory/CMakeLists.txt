# Which buffer each tensor gets, who owns each buffer, and for how long.
target_sources(compiler PRIVATE
  bufferize.c coroutines.c deallocate.c escapes.c freed.c ownership.c
)
