# Who owns each buffer, and for how long.
target_sources(compiler PRIVATE
  bufferize.c carried.c lifetimes.c
)
