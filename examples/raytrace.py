"""A path tracer in ordinary Python. Only `main` knows about the compiler.

python examples/raytrace.py [--width 800] [--samples 32] [--out raytrace.png]
"""

from __future__ import annotations

import argparse
import math
import struct
import time
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import unboxed

EPSILON = 1e-6
BOUNCES = 8


@dataclass(frozen=True)
class Vec:
    x: float
    y: float
    z: float

    def __add__(self, other: Vec) -> Vec:
        return Vec(self.x + other.x, self.y + other.y, self.z + other.z)

    def __sub__(self, other: Vec) -> Vec:
        return Vec(self.x - other.x, self.y - other.y, self.z - other.z)

    def __mul__(self, k: float) -> Vec:
        return Vec(self.x * k, self.y * k, self.z * k)

    def dot(self, other: Vec) -> float:
        return self.x * other.x + self.y * other.y + self.z * other.z

    def cross(self, other: Vec) -> Vec:
        return Vec(
            self.y * other.z - self.z * other.y,
            self.z * other.x - self.x * other.z,
            self.x * other.y - self.y * other.x,
        )

    def unit(self) -> Vec:
        return self * (1 / math.sqrt(self.dot(self)))

    def tinted(self, by: Vec) -> Vec:
        return Vec(self.x * by.x, self.y * by.y, self.z * by.z)

    def mirrored(self, normal: Vec) -> Vec:
        return self - normal * (2 * self.dot(normal))


BLACK, WHITE, UP = Vec(0.0, 0.0, 0.0), Vec(1.0, 1.0, 1.0), Vec(0.0, 1.0, 0.0)


class Dice:
    """A xorshift generator. Each row has its own, so rows can be rendered in any order."""

    def __init__(self, seed: int) -> None:
        self.state = (seed + 1) * 2654435761 % 0xFFFFFFFF

    def roll(self) -> float:
        self.state ^= self.state << 13 & 0xFFFFFFFF
        self.state ^= self.state >> 17
        self.state ^= self.state << 5 & 0xFFFFFFFF
        return self.state / 2**32

    def direction(self) -> Vec:
        while True:
            point = Vec(self.roll(), self.roll(), self.roll()) * 2.0 - WHITE
            if EPSILON < point.dot(point) <= 1:
                return point.unit()


@dataclass(frozen=True)
class Ray:
    origin: Vec
    direction: Vec

    def at(self, distance: float) -> Vec:
        return self.origin + self.direction * distance


@dataclass(frozen=True)
class Bounce:
    direction: Vec
    tint: Vec
    diffuse: bool = False


class Material(Protocol):
    def scatter(self, arriving: Ray, normal: Vec, dice: Dice) -> Bounce:
        """Where light goes next. `arriving` starts on the surface."""


def fresnel(cosine: float) -> float:
    return 0.04 + 0.96 * (1 - abs(cosine)) ** 5


@dataclass(frozen=True)
class Paint:
    colour: Vec

    def scatter(self, arriving: Ray, normal: Vec, dice: Dice) -> Bounce:
        if dice.roll() < fresnel(arriving.direction.dot(normal)):
            return Bounce(arriving.direction.mirrored(normal), WHITE)
        return Bounce((normal * 1.001 + dice.direction()).unit(), self.colour, diffuse=True)


@dataclass(frozen=True)
class Tiles:
    even: Paint
    odd: Paint

    def scatter(self, arriving: Ray, normal: Vec, dice: Dice) -> Bounce:
        square = math.floor(arriving.origin.x) + math.floor(arriving.origin.z)
        return (self.odd if square % 2 else self.even).scatter(arriving, normal, dice)


@dataclass(frozen=True)
class Metal:
    colour: Vec
    roughness: float

    def scatter(self, arriving: Ray, normal: Vec, dice: Dice) -> Bounce:
        blurred = arriving.direction.mirrored(normal) + dice.direction() * self.roughness
        return Bounce(blurred.unit(), self.colour)


@dataclass(frozen=True)
class Glass:
    index: float

    def scatter(self, arriving: Ray, normal: Vec, dice: Dice) -> Bounce:
        cosine, ratio = -arriving.direction.dot(normal), 1 / self.index
        if cosine < 0:
            cosine, ratio, normal = -cosine, self.index, normal * -1.0
        through = 1 - ratio * ratio * (1 - cosine * cosine)
        if through < 0 or dice.roll() < fresnel(cosine):
            return Bounce(arriving.direction.mirrored(normal), WHITE)
        bent = arriving.direction * ratio + normal * (ratio * cosine - math.sqrt(through))
        return Bounce(bent, Vec(0.96, 0.99, 0.99))


class Shape(Protocol):
    @property
    def material(self) -> Material: ...
    def distance(self, ray: Ray) -> float | None: ...
    def normal(self, point: Vec) -> Vec: ...


@dataclass(frozen=True)
class Sphere:
    centre: Vec
    radius: float
    material: Material

    def distance(self, ray: Ray) -> float | None:
        offset = self.centre - ray.origin
        along = offset.dot(ray.direction)
        gap = along * along - offset.dot(offset) + self.radius * self.radius
        if gap < 0:
            return None
        half = math.sqrt(gap)
        nearest = along - half if along - half > EPSILON else along + half
        return nearest if nearest > EPSILON else None

    def normal(self, point: Vec) -> Vec:
        return (point - self.centre).unit()


@dataclass(frozen=True)
class Floor:
    material: Material

    def distance(self, ray: Ray) -> float | None:
        return ray.origin.y / -ray.direction.y if ray.direction.y < -EPSILON else None

    def normal(self, point: Vec) -> Vec:
        return UP


@dataclass
class Scene:
    shapes: list[Shape]
    sun: Vec

    def nearest(self, ray: Ray) -> tuple[Shape | None, float]:
        found, least = None, math.inf
        for shape in self.shapes:
            distance = shape.distance(ray)
            if distance is not None and distance < least:
                found, least = shape, distance
        return found, least

    def sky(self, direction: Vec) -> Vec:
        haze = (1 - max(direction.y, 0.0)) ** 4
        glow = max(direction.dot(self.sun), 0.0) ** 24
        return Vec(0.14, 0.27, 0.62) * (1 - haze) + Vec(1.0, 0.72, 0.55) * (haze + 3 * glow)

    def sunlight(self, point: Vec, normal: Vec, dice: Dice) -> Vec:
        ray = Ray(point, (self.sun + dice.direction() * 0.07).unit())
        if any(shape.distance(ray) is not None for shape in self.shapes):
            return BLACK
        return Vec(1.9, 1.5, 1.05) * max(normal.dot(ray.direction), 0.0)

    def trace(self, ray: Ray, dice: Dice) -> Vec:
        light, tint = BLACK, WHITE
        for _ in range(BOUNCES):
            shape, distance = self.nearest(ray)
            if shape is None or distance > 300:
                return light + self.sky(ray.direction).tinted(tint)
            point = ray.at(distance)
            normal = shape.normal(point)
            bounce = shape.material.scatter(Ray(point, ray.direction), normal, dice)
            tint = tint.tinted(bounce.tint)
            if bounce.diffuse:
                light += self.sunlight(point, normal, dice).tinted(tint)
            ray = Ray(point, bounce.direction)
        return light


def build_scene() -> Scene:
    shapes: list[Shape] = [
        Floor(Tiles(Paint(Vec(0.62, 0.6, 0.57)), Paint(Vec(0.05, 0.07, 0.11)))),
        Sphere(Vec(0.0, 1.0, 0.0), 1.0, Glass(1.5)),
        Sphere(Vec(-2.2, 1.0, 0.9), 1.0, Paint(Vec(0.7, 0.04, 0.05))),
        Sphere(Vec(2.2, 1.0, 0.9), 1.0, Metal(Vec(0.95, 0.72, 0.32), 0.03)),
    ]
    for step in range(11):
        angle = 2 * math.pi * (step + 0.3) / 11
        hue = Vec(math.cos(angle), math.cos(angle - 2.1), math.cos(angle + 2.1)) + WHITE
        material = Paint(hue.tinted(hue) * 0.2) if step % 4 else Metal(WHITE * 0.9, 0.0)
        centre = Vec(3.7 * math.sin(angle), 0.33, 1.1 - 3.2 * math.cos(angle))
        shapes.append(Sphere(centre, 0.33, material))
    return Scene(shapes, Vec(-0.75, 0.6, -0.4).unit())


def render(width: int, height: int, samples: int, rows: list[int]) -> list[int]:
    """The red, green and blue bytes of these rows of the picture."""
    scene, eye, target = build_scene(), Vec(0.9, 2.1, -8.0), Vec(0.05, 0.7, -0.4)
    right = UP.cross(target - eye).unit() * 8.2
    down = right.cross(target - eye).unit() * 8.2
    pixels = []
    for row in rows:
        dice = Dice(row)
        for column in range(width):
            total = BLACK
            for _ in range(samples):
                across = (column + dice.roll() - width / 2) / width
                below = (row + dice.roll() - height / 2) / width
                lens = eye + dice.direction() * 0.05
                aim = target + right * across + down * below
                total += scene.trace(Ray(lens, (aim - lens).unit()), dice)
            for channel in (total.x, total.y, total.z):
                pixels.append(int(255 * math.sqrt(1 - math.exp(-1.3 * channel / samples))))
    return pixels


def png(width: int, height: int, pixels: list[int]) -> bytes:
    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    lines = (b"\0" + bytes(pixels[at : at + 3 * width]) for at in range(0, len(pixels), 3 * width))
    parts = b"IHDR" + header, b"IDAT" + zlib.compress(b"".join(lines)), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, parts))


def main() -> None:
    parser = argparse.ArgumentParser(description="Render a picture, and time it beside CPython.")
    parser.add_argument("--width", type=int, default=800)
    parser.add_argument("--samples", type=int, default=32, help="paths for each pixel")
    parser.add_argument("--out", type=Path, default=Path("raytrace.png"))
    options = parser.parse_args()
    width, height, samples = options.width, options.width * 9 // 16, options.samples
    if width < 8 or samples < 1:
        parser.error("the width must be at least 8, and the samples at least 1")

    compiled = unboxed.jit(render)
    start = time.perf_counter()
    compiled(1, 1, 1, [0])
    ready = time.perf_counter()
    pixels = compiled(width, height, samples, list(range(height)))
    fast = time.perf_counter() - ready
    options.out.write_bytes(png(width, height, pixels))
    print(f"Wrote {options.out.resolve()}: {width} x {height}, {samples} paths for each pixel")
    print(f"unboxed  {fast:7.2f} s  and {ready - start:.2f} s to compile or load", flush=True)

    # CPython would take many minutes over the whole picture, so it gets four rows spread over it.
    rows = [height * eighths // 8 for eighths in (1, 3, 5, 7)]
    start = time.perf_counter()
    expected = render(width, height, samples, rows)
    slow = (time.perf_counter() - start) * height / len(rows)
    if expected != [p for row in rows for p in pixels[3 * width * row : 3 * width * (row + 1)]]:
        raise SystemExit("CPython's pixels differ from the compiled ones")
    print(f"CPython  {slow:7.0f} s  estimated from {len(rows)} rows, whose pixels are the same")
    print(f"About {slow / fast:.0f} times as fast")


if __name__ == "__main__":
    main()
