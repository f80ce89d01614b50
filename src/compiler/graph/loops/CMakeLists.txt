# The source's own loops in the polyhedral model. model.h tells how the parts fit together.
target_sources(compiler PRIVATE
  accumulators.c delinearize.c dependences.c extremes.c forms.c normalize.c polyhedra.c read.c
  region.c simplify.c statements.c variables.c varying.c window.c
)

kw_require(library KW_ISL libisl-dev libisl.a)
kw_require(library KW_GMP libgmp-dev libgmp.a)
target_link_libraries(compiler PRIVATE ${KW_ISL} ${KW_GMP})
