"""What the README shows a new user works."""

import re
import subprocess
import sys
import zlib

import pytest
from oracle import ROOT


def run(*arguments):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_ray_tracer_draws_what_cpython_draws(tmp_path):
    out = tmp_path / "small.png"
    printed = run(ROOT / "examples/raytrace.py", "--width", "32", "--samples", "2", "--out", out)
    assert "pixels are the same" in printed
    image = out.read_bytes()
    assert image.startswith(b"\x89PNG")
    lines = zlib.decompress(image[image.index(b"IDAT") + 4 :])
    assert len(lines) == 18 * (1 + 32 * 3) and len(set(lines)) > 100


@pytest.mark.thorough
def test_shapes_are_fitted_to_a_picture(tmp_path):
    printed = run(ROOT / "examples/fit_shapes.py", "--size=24", "--steps=100", "--out", tmp_path)
    first, last = map(float, re.search(r"from (\S+) to (\S+)", printed).groups())
    assert last < first / 5

    def pixels(name):
        image = (tmp_path / f"{name}.png").read_bytes()
        return zlib.decompress(image[image.index(b"IDAT") + 4 :])

    def error(name):
        return sum((a - b) ** 2 for a, b in zip(pixels(name), pixels("target"), strict=True))

    assert error("fitted") < error("start") / 5
    assert len(re.search(r'points="(.*?)"', (tmp_path / "loss.svg").read_text())[1].split()) == 100


def test_the_first_example(tmp_path):
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    (tmp_path / "example.py").write_text(example)
    assert run(tmp_path / "example.py").startswith("3.14")
