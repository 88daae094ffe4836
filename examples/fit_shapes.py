"""Fits a scene of shapes to a picture, by following the gradient of an ordinary renderer.

python examples/fit_shapes.py [--size 96] [--shapes 24] [--steps 300] [--out fit_shapes]
"""

from __future__ import annotations

import argparse
import math
import random
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from raytrace import png

import unboxed

Colour = tuple[float, float, float]
Picture = list[list[Colour]]

#: The width of a shape's edge. A sharp one would have no gradient to follow.
BLUR = 0.03


class Shape(Protocol):
    red: float
    green: float
    blue: float

    def distance(self, x: float, y: float) -> float:
        """From the edge. It is negative inside."""


@dataclass
class Disc:
    x: float
    y: float
    radius: float
    red: float
    green: float
    blue: float

    def distance(self, x: float, y: float) -> float:
        return math.sqrt((x - self.x) ** 2 + (y - self.y) ** 2) - self.radius


@dataclass
class Box:
    x: float
    y: float
    width: float
    height: float
    turns: float
    red: float
    green: float
    blue: float

    def distance(self, x: float, y: float) -> float:
        cos, sin = math.cos(math.tau * self.turns), math.sin(math.tau * self.turns)
        along, across = (
            (x - self.x) * cos + (y - self.y) * sin,
            (y - self.y) * cos - (x - self.x) * sin,
        )
        return max(abs(along) - self.width, abs(across) - self.height)


def shade(scene: list[Shape], x: float, y: float) -> Colour:
    red = green = blue = 0.5
    for shape in scene:
        depth = 0.5 - shape.distance(x, y) / BLUR
        if depth <= 0:
            continue
        cover = 1 if depth >= 1 else depth * depth * (3 - 2 * depth)
        red += cover * (shape.red - red)
        green += cover * (shape.green - green)
        blue += cover * (shape.blue - blue)
    return red, green, blue


def loss(scene: list[Shape], target: Picture) -> float:
    size, total = len(target), 0.0
    for row, line in enumerate(target):
        for column, (red, green, blue) in enumerate(line):
            r, g, b = shade(scene, (column + 0.5) / size, (row + 0.5) / size)
            total += (r - red) ** 2 + (g - green) ** 2 + (b - blue) ** 2
    return total / (3 * size * size)


def render(scene: list[Shape], size: int) -> Picture:
    places = [(at + 0.5) / size for at in range(size)]
    return [[shade(scene, x, y) for x in places] for y in places]


def sunset(x: float, y: float) -> Colour:
    """The picture to fit: a boat, a hill and the sun. It is not made of our shapes."""
    if 0.3 < y < 0.7 and 0.62 < x < 0.62 + 0.5 * (y - 0.3):
        return 0.98, 0.96, 0.9
    if 0.72 < y < 0.8 and abs(x - 0.7) < 0.9 - y:
        return 0.45, 0.12, 0.1
    if y > 0.62:
        return 0.05, 0.75 - 0.6 * y, 0.95 - 0.55 * y
    if y > 0.42 + 2 * x * x:
        return 0.12, 0.25, 0.18
    if math.hypot(x - 0.36, y - 0.3) < 0.14:
        return 1.0, 0.88, 0.3
    return 0.45 + 0.85 * y, 0.3 + 0.45 * y, 0.6 - 0.45 * y


def scatter(count: int) -> list[Shape]:
    """Grey shapes at random, the large ones at the back."""
    dice = random.Random(1)
    scene: list[Shape] = []
    for at in range(count):
        x, y, size = dice.random(), dice.random(), 0.06 + 0.5 / (1 + at / 2)
        box = Box(x, y, size, size, dice.random(), 0.5, 0.5, 0.5)
        scene.append(Disc(x, y, size, 0.5, 0.5, 0.5) if at % 3 == 2 else box)
    return scene


def fit(scene: list[Shape], target: Picture, steps: int) -> list[float]:
    """Move the shapes by Adam's rule, and give the loss at each step."""
    slope_of, losses = unboxed.value_and_grad(loss), []
    moments: dict[tuple[int, str], tuple[float, float]] = {}
    for step in range(steps):
        value, gradient = slope_of(scene, target)  # a list of discs and boxes, like the scene
        losses.append(value)
        rate = 0.01 * min(1, 2 * (1 - step / steps))
        for at, shape in enumerate(scene):
            for name, slope in vars(gradient[at]).items():
                mean, square = moments.get((at, name), (0.0, slope**2))
                mean, square = 0.9 * mean + 0.1 * slope, 0.99 * square + 0.01 * slope**2
                moments[at, name] = mean, square
                setattr(shape, name, getattr(shape, name) - rate * mean / (square**0.5 + 1e-9))
    return losses


def save(path: Path, picture: Picture) -> None:
    levels = (level for line in picture for colour in line for level in colour)
    pixels = [round(255 * min(max(level, 0), 1)) for level in levels]
    path.write_bytes(png(len(picture), len(picture), pixels))


def curve(losses: list[float]) -> str:
    """An SVG plot, on a logarithmic scale."""
    low, high = min(losses), max(losses)
    points = " ".join(
        f"{70 + 400 * step / len(losses):.1f},{20 + 240 * math.log(value / high, low / high):.1f}"
        for step, value in enumerate(losses)
    )
    return f"""<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 490 300" font-size="13">
<rect width="490" height="300" fill="white"/>
<path d="M70 10V270H480" fill="none" stroke="grey"/>
<polyline points="{points}" fill="none" stroke="firebrick" stroke-width="2"/>
<text x="64" y="25" text-anchor="end">{high:.2g}</text>
<text x="64" y="265" text-anchor="end">{low:.2g}</text>
<text x="275" y="290" text-anchor="middle">mean squared error over {len(losses)} steps</text>
</svg>
"""


def main() -> None:
    parser = argparse.ArgumentParser(description="Fit shapes to a picture.")
    parser.add_argument("--size", type=int, default=96, help="the picture's width in pixels")
    parser.add_argument("--shapes", type=int, default=24)
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--out", type=Path, default=Path("fit_shapes"), help="a folder")
    options = parser.parse_args()
    size, out = options.size, options.out
    if size < 8 or options.shapes < 1 or options.steps < 2:
        parser.error("the size must be at least 8, the shapes at least 1, and the steps at least 2")

    out.mkdir(parents=True, exist_ok=True)
    places = [(at + 0.5) / size for at in range(size)]
    target, scene = [[sunset(x, y) for x in places] for y in places], scatter(options.shapes)
    save(out / "target.png", target)
    save(out / "start.png", render(scene, size))
    start = time.perf_counter()
    losses = fit(scene, target, options.steps)
    seconds = time.perf_counter() - start
    save(out / "fitted.png", render(scene, size))
    (out / "loss.svg").write_text(curve(losses))
    count = sum(len(vars(shape)) for shape in scene)
    print(f"Fitted {count} floats in {seconds:.1f} s, compiling included")
    print(f"The loss fell from {losses[0]:.5f} to {losses[-1]:.5f}")
    print(f"Wrote target.png, start.png, fitted.png and loss.svg in {out.resolve()}")


if __name__ == "__main__":
    main()
