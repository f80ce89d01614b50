"""The 30 algorithms that PolyBench/C 4.2 measures, each traced into MLIR and into a C twin."""
