# The reference interpreter. program.h tells how the parts fit together.
target_sources(compiler PRIVATE
  access.c accumulator.c array.c attributes.c interpret.c interval.c load.c number.c races.c run.c
  ../../bridge/enums.cpp ../../runtime/helpers/half.c ../../runtime/helpers/inspect.c
)
add_subdirectory(dialects)
