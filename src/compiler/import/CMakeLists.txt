# Parsing, and front ends' dialects.
target_sources(compiler PRIVATE
  dialects.c parse.c tosa.c
)
