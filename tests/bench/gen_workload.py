"""Deterministic CPU-bound C workload for profiler benchmarks.

  gen_workload.py OUTDIR [--funcs 2000] [--files 20] [--paths 20000] [--seed 1]
  cc -O2 -g -fno-omit-frame-pointer -fno-optimize-sibling-calls -pthread OUTDIR/*.c -o workload
  ./workload THREADS ITERATIONS       # fixed work; prints a checksum

Functions sit in 60 layers; each calls one of three functions in the next layer.
A "path" (a 64-bit seed) fixes the depth (5..60) and every choice, so there are at most
--paths distinct call chains, picked with a skewed distribution. A third of the functions
call on through a two-deep always_inline chain, half burn their time inside inlined
helpers, and one leaf in 16 makes a system call (read from /dev/zero).
Uses its own generator, so the output does not depend on the Python version.
"""

import argparse
import os
from collections.abc import Iterable

LAYERS = 60


class Rng:
    def __init__(self, seed: int) -> None:
        self.s = seed

    def below(self, n: int) -> int:
        self.s = (self.s * 6364136223846793005 + 1442695040888963407) % 2**64
        return (self.s >> 33) % n


HEADER = """#pragma once
#include <stdint.h>
typedef uint64_t u64;
#define INLINE static inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
INLINE u64 next(u64 s) { return s * 6364136223846793005ULL + 1442695040888963407ULL; }
INLINE u64 mix(u64 x, u64 k) {
    x ^= x >> 29;
    x *= k;
    return x ^ (x >> 32);
}
INLINE u64 burn(u64 x, u64 k, int n) {
    for (int i = 0; i < n; i++)
        x = mix(x + (u64)i, k);
    return x;
}
u64 do_syscall(u64 x);
"""

MAIN = """#include "w.h"
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
static int zero_fd;
static long iterations;
static u64 (*const roots[])(u64, int) = {%(roots)s};
NOINLINE u64 do_syscall(u64 x) {
    char buf[65536];
    return x + (u64)read(zero_fd, buf, sizeof buf);
}
static void *worker(void *arg) {
    u64 r = *(u64 *)arg, sum = 0;
    for (long i = 0; i < iterations; i++) {
        r = next(r);
        u64 a = (r >> 40) %% %(paths)d, b = (r >> 16) %% %(paths)d;
        u64 s = mix(next(a * b / %(paths)d), 0x9e3779b97f4a7c15ULL);
        sum += roots[(s >> 8) %% (sizeof roots / sizeof *roots)](s, 5 + (int)((s >> 40) %% 56));
    }
    *(u64 *)arg = sum;
    return NULL;
}
int main(int argc, char **argv) {
    int n = argc > 1 ? atoi(argv[1]) : 2;
    iterations = argc > 2 ? atol(argv[2]) : 100000;
    pthread_t t[256];
    u64 v[256], sum = 0;
    zero_fd = open("/dev/zero", O_RDONLY);
    if (n < 1 || n > 256 || zero_fd < 0)
        return 2;
    for (int i = 0; i < n; i++) {
        v[i] = (u64)i + 1;
        if (pthread_create(&t[i], NULL, worker, &v[i]))
            return 1;
    }
    for (int i = 0; i < n; i++) {
        pthread_join(t[i], NULL);
        sum += v[i];
    }
    printf("%%016llx\\n", (unsigned long long)sum);
    return 0;
}
"""


def function(rng: Rng, name: str, callees: list[str]) -> str:
    k = f"0x{rng.below(2**31) << 32 | rng.below(2**31) | 1:x}ULL"
    n = 300 + rng.below(2400)
    if rng.below(2):
        leaf = f"u64 x = burn(s, {k}, {n});"
    else:
        leaf = f"u64 x = s;\n        for (int i = 0; i < {n}; i++)\n"
        leaf += f"            x = (x ^ (x >> 31)) * {k};"
    cases = "".join(
        f"    case {i}: return {c}(s, d - 1) + {i + 1};\n" for i, c in enumerate(callees[:2])
    )
    call = f"    switch ((s >> 33) % 3) {{\n{cases}"
    call += f"    default: return {callees[2]}(s, d - 1) + 3;\n    }}\n"
    pre = ""
    if rng.below(3) == 0:
        pre = (
            f"INLINE u64 {name}_inner(u64 s, int d) {{\n{call}}}\n"
            f"INLINE u64 {name}_outer(u64 s, int d) {{\n"
            f"    return {name}_inner(s, d) ^ {k};\n}}\n"
        )
        call = f"    return {name}_outer(s, d) + 7;\n"
    return (
        f"{pre}NOINLINE u64 {name}(u64 s, int d) {{\n    s = next(s);\n"
        f"    if (d <= 1) {{\n        {leaf}\n"
        f"        return (s >> 50) % 16 ? x : do_syscall(x) + 1;\n    }}\n{call}}}\n"
    )


def main() -> None:
    ap = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    ap.add_argument("outdir")
    ap.add_argument("--funcs", type=int, default=2000)
    ap.add_argument("--files", type=int, default=20)
    ap.add_argument("--paths", type=int, default=20000)
    ap.add_argument("--seed", type=int, default=1)
    a = ap.parse_args()
    if a.funcs < LAYERS or a.files < 1 or a.paths < 1:
        ap.error(f"need --funcs >= {LAYERS}, --files >= 1, --paths >= 1")
    rng = Rng(a.seed)
    layers = [[f"fn_l{n:02d}_{i:05d}" for i in range(n, a.funcs, LAYERS)] for n in range(LAYERS)]
    bodies: list[list[str]] = [[] for _ in range(a.files)]
    decls: list[set[str]] = [set() for _ in range(a.files)]
    for depth, layer in enumerate(layers):
        nxt = layers[(depth + 1) % LAYERS]
        for i, name in enumerate(layer):
            callees = [nxt[i % len(nxt)], nxt[rng.below(len(nxt))], nxt[rng.below(len(nxt))]]
            f = rng.below(a.files)
            decls[f].update(callees)
            bodies[f].append(function(rng, name, callees))
    os.makedirs(a.outdir, exist_ok=True)

    def write(name: str, text: str) -> None:
        with open(os.path.join(a.outdir, name), "w") as fh:
            fh.write(text)

    def declare(names: Iterable[str]) -> str:
        return "".join(f"u64 {n}(u64, int);\n" for n in sorted(names))

    write("w.h", HEADER + declare(layers[0]))
    write("main.c", MAIN % {"roots": ", ".join(layers[0]), "paths": a.paths})
    for i, body in enumerate(bodies):
        write(f"part{i:03d}.c", '#include "w.h"\n' + declare(decls[i]) + "".join(body))


if __name__ == "__main__":
    main()
