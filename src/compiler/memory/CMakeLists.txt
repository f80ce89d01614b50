# Which buffer each tensor gets, who owns each buffer, and for how long.
target_sources(compiler PRIVATE
  aliases.c bufferize.c copies.c deallocate.c destinations.c effects.c escapes.c
  freed.c globals.c overlaps.c ownership.c results.c snapshots.c sparse.c sparse_entries.c
  arena/arena.c arena/early.c arena/places.c arena/scratch.c loops/carried.c state/updates.c
  tasks/frames.c tasks/futures.c
  ../../bridge/bufferize.cpp
)
