"""Factorizations, triangular systems and dynamic programs."""

from bench.polybench.twins import Twins


def cholesky(t: Twins) -> None:
    (n,) = t.sizes(800)
    a = t.array(n, n, definite=True)
    for i in t.loop(n):
        for j in t.loop(i):
            for k in t.loop(j):
                a[i, j] -= a[i, k] * a[j, k]
            a[i, j] /= a[j, j]
        for k in t.loop(i):
            a[i, i] -= a[i, k] * a[i, k]
        a[i, i] = t.sqrt(a[i, i])


def durbin(t: Twins) -> None:
    (n,) = t.sizes(4000)
    r, y, z = t.array(n, scale=1e-3), t.array(n), t.array(n)
    y[0] = -r[0]
    alpha, beta = t.variable(-r[0]), t.variable(1)
    for k in t.loop(1, n, carry=[alpha, beta]):
        beta.value = (1 - alpha.value * alpha.value) * beta.value
        total = t.variable(0)
        for i in t.loop(k, carry=[total]):
            total.value += r[k - i - 1] * y[i]
        alpha.value = -(r[k] + total.value) / beta.value
        for i in t.loop(k):
            z[i] = y[i] + alpha.value * y[k - i - 1]
        for i in t.loop(k):
            y[i] = z[i]
        y[k] = alpha.value


def gramschmidt(t: Twins) -> None:
    m, n = t.sizes(440, 400)
    a, r, q = t.array(m, n), t.array(n, n), t.array(m, n)
    for k in t.loop(n):
        norm = t.variable(0)
        for i in t.loop(m, carry=[norm]):
            norm.value += a[i, k] * a[i, k]
        r[k, k] = t.sqrt(norm.value)
        for i in t.loop(m):
            q[i, k] = a[i, k] / r[k, k]
        for j in t.loop(k + 1, n):
            r[k, j] = 0
            for i in t.loop(m):
                r[k, j] += q[i, k] * a[i, j]
            for i in t.loop(m):
                a[i, j] -= q[i, k] * r[k, j]


def lu(t: Twins) -> None:
    (n,) = t.sizes(600)
    a = t.array(n, n, definite=True)
    for i in t.loop(n):
        for j in t.loop(i):
            for k in t.loop(j):
                a[i, j] -= a[i, k] * a[k, j]
            a[i, j] /= a[j, j]
        for j in t.loop(i, n):
            for k in t.loop(i):
                a[i, j] -= a[i, k] * a[k, j]


def ludcmp(t: Twins) -> None:
    (n,) = t.sizes(600)
    a, b, x, y = t.array(n, n, definite=True), t.array(n), t.array(n), t.array(n)
    for i in t.loop(n):
        for j in t.loop(i):
            rest = t.variable(a[i, j])
            for k in t.loop(j, carry=[rest]):
                rest.value -= a[i, k] * a[k, j]
            a[i, j] = rest.value / a[j, j]
        for j in t.loop(i, n):
            rest = t.variable(a[i, j])
            for k in t.loop(i, carry=[rest]):
                rest.value -= a[i, k] * a[k, j]
            a[i, j] = rest.value
    for i in t.loop(n):
        rest = t.variable(b[i])
        for j in t.loop(i, carry=[rest]):
            rest.value -= a[i, j] * y[j]
        y[i] = rest.value
    for i in t.down(n):
        rest = t.variable(y[i])
        for j in t.loop(i + 1, n, carry=[rest]):
            rest.value -= a[i, j] * x[j]
        x[i] = rest.value / a[i, i]


def trisolv(t: Twins) -> None:
    (n,) = t.sizes(2000)
    lower, x, b = t.array(n, n, definite=True), t.array(n), t.array(n)
    for i in t.loop(n):
        x[i] = b[i]
        for j in t.loop(i):
            x[i] -= lower[i, j] * x[j]
        x[i] /= lower[i, i]


def floyd_warshall(t: Twins) -> None:
    (n,) = t.sizes(500)
    path = t.array(n, n, scale=999)
    for k in t.loop(n):
        for i in t.loop(n):
            for j in t.loop(n):
                direct, detour = path[i, j], path[i, k] + path[k, j]
                path[i, j] = t.choose(direct, "<", detour, direct, detour)


def nussinov(t: Twins) -> None:
    (n,) = t.sizes(700)
    bases, best = t.array(n, scale=4), t.array(n, n, scale=0)
    for i in t.down(n):
        for j in t.loop(i + 1, n):
            for neighbour in (i, j - 1), (i + 1, j):
                best[i, j] = t.choose(best[i, j], "<", best[neighbour], best[neighbour], best[i, j])
            with t.when_less(i, j - 1):
                paired = best[i + 1, j - 1] + t.choose(bases[i] + bases[j], "==", 3, 1, 0)
                best[i, j] = t.choose(best[i, j], "<", paired, paired, best[i, j])
            for k in t.loop(i + 1, j):
                split = best[i, k] + best[k + 1, j]
                best[i, j] = t.choose(best[i, j], "<", split, split, best[i, j])
