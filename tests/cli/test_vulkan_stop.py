"""Stopping a kernel that keeps a Vulkan device busy."""

import numpy as np
import pytest
from kernwright.errors import StoppedError
from vulkan_checks import on_device, validated  # noqa: F401

SOURCE = """func.func @main(%n: index, %sum: memref<4096xf32>, %step: memref<4096xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %n step %c1 {
    linalg.add ins(%sum, %step : memref<4096xf32>, memref<4096xf32>) outs(%sum : memref<4096xf32>)
  }
  return
}"""


def test_the_device_is_usable_after_a_stop():
    main = on_device(SOURCE).main
    step = np.ones(4096, np.float32)
    for attempt in range(1, 6):
        with pytest.raises(StoppedError):
            main(1 << 60, np.zeros_like(step), step, timeout=0.01 * attempt)
        total = np.zeros_like(step)
        main(3, total, step)
        assert (total == 3).all()
