"""Stencils over time, and a recursive image filter."""

import math

from bench.polybench.twins import Twins


def adi(t: Twins) -> None:
    steps, n = t.sizes(20, 500)
    u, v, p, q = (t.array(n, n) for _ in range(4))
    ratio = 500 * 500 / 20
    a, b, d, e = map(t.scalar, (-ratio, 1 + 2 * ratio, -ratio / 2, 1 + ratio))
    for _ in t.loop(steps):
        for i in t.loop(1, n - 1):
            v[0, i] = q[i, 0] = 1
            p[i, 0] = 0
            for j in t.loop(1, n - 1):
                p[i, j] = -a / (a * p[i, j - 1] + b)
                known = -d * u[j, i - 1] + (2 * d + 1) * u[j, i] - d * u[j, i + 1]
                q[i, j] = (known - a * q[i, j - 1]) / (a * p[i, j - 1] + b)
            v[n - 1, i] = 1
            for j in t.down(1, n - 1):
                v[j, i] = p[i, j] * v[j + 1, i] + q[i, j]
        for i in t.loop(1, n - 1):
            u[i, 0] = q[i, 0] = 1
            p[i, 0] = 0
            for j in t.loop(1, n - 1):
                p[i, j] = -d / (d * p[i, j - 1] + e)
                known = -a * v[i - 1, j] + (2 * a + 1) * v[i, j] - a * v[i + 1, j]
                q[i, j] = (known - d * q[i, j - 1]) / (d * p[i, j - 1] + e)
            u[i, n - 1] = 1
            for j in t.down(1, n - 1):
                u[i, j] = p[i, j] * u[i, j + 1] + q[i, j]


def fdtd_2d(t: Twins) -> None:
    steps, nx, ny = t.sizes(40, 1000, 1200)
    ex, ey, hz, source = t.array(nx, ny), t.array(nx, ny), t.array(nx, ny), t.array(steps)
    for step in t.loop(steps):
        for j in t.loop(ny):
            ey[0, j] = source[step]
        for i in t.loop(1, nx):
            for j in t.loop(ny):
                ey[i, j] -= 0.5 * (hz[i, j] - hz[i - 1, j])
        for i in t.loop(nx):
            for j in t.loop(1, ny):
                ex[i, j] -= 0.5 * (hz[i, j] - hz[i, j - 1])
        for i in t.loop(nx - 1):
            for j in t.loop(ny - 1):
                hz[i, j] -= 0.7 * (ex[i, j + 1] - ex[i, j] + ey[i + 1, j] - ey[i, j])


def heat_3d(t: Twins) -> None:
    steps, n = t.sizes(20, 120)
    a, b = t.array(n, n, n), t.array(n, n, n)
    for _ in t.loop(steps):
        for old, new in (a, b), (b, a):
            for i in t.loop(1, n - 1):
                for j in t.loop(1, n - 1):
                    for k in t.loop(1, n - 1):
                        new[i, j, k] = (
                            0.125 * (old[i + 1, j, k] - 2 * old[i, j, k] + old[i - 1, j, k])
                            + 0.125 * (old[i, j + 1, k] - 2 * old[i, j, k] + old[i, j - 1, k])
                            + 0.125 * (old[i, j, k + 1] - 2 * old[i, j, k] + old[i, j, k - 1])
                            + old[i, j, k]
                        )


def jacobi_1d(t: Twins) -> None:
    steps, n = t.sizes(5000, 2000)
    a, b = t.array(n), t.array(n)
    for _ in t.loop(steps):
        for old, new in (a, b), (b, a):
            for i in t.loop(1, n - 1):
                new[i] = 0.33333 * (old[i - 1] + old[i] + old[i + 1])


def jacobi_2d(t: Twins) -> None:
    steps, n = t.sizes(40, 1300)
    a, b = t.array(n, n), t.array(n, n)
    for _ in t.loop(steps):
        for old, new in (a, b), (b, a):
            for i in t.loop(1, n - 1):
                for j in t.loop(1, n - 1):
                    row = old[i, j] + old[i, j - 1] + old[i, j + 1]
                    new[i, j] = 0.2 * (row + old[i + 1, j] + old[i - 1, j])


def seidel_2d(t: Twins) -> None:
    steps, n = t.sizes(12, 1000)
    a = t.array(n, n)
    for _ in t.loop(steps):
        for i in t.loop(1, n - 1):
            for j in t.loop(1, n - 1):
                first, *rest = (a[i + di, j + dj] for di in (-1, 0, 1) for dj in (-1, 0, 1))
                a[i, j] = sum(rest, first) / 9


def deriche(t: Twins) -> None:
    width, height = t.sizes(2048, 1080)
    image, result, causal, anticausal = (t.array(width, height) for _ in range(4))
    decay = math.exp(-0.25)
    gain = (1 - decay) ** 2 / (1 + 0.5 * decay - decay**2)
    a1, a2, a3, a4 = (t.scalar(gain * a) for a in (1, -0.75 * decay, 1.25 * decay, -(decay**2)))
    b1, b2 = t.scalar(2**-0.25), t.scalar(-(decay**2))

    for x, lines, length, order in (image, width, height, 1), (result, height, width, -1):
        for line in t.loop(lines):
            x1, y1, y2 = (t.variable(0) for _ in range(3))
            for step in t.loop(length, carry=[x1, y1, y2]):
                at = (line, step)[::order]
                causal[at] = a1 * x[at] + a2 * x1.value + b1 * y1.value + b2 * y2.value
                x1.value, y1.value, y2.value = x[at], causal[at], y1.value
        for line in t.loop(lines):
            x1, x2, y1, y2 = (t.variable(0) for _ in range(4))
            for step in t.down(length, carry=[x1, x2, y1, y2]):
                at = (line, step)[::order]
                anticausal[at] = a3 * x1.value + a4 * x2.value + b1 * y1.value + b2 * y2.value
                x1.value, x2.value, y1.value, y2.value = x[at], x1.value, anticausal[at], y1.value
        for i in t.loop(width):
            for j in t.loop(height):
                result[i, j] = causal[i, j] + anticausal[i, j]
