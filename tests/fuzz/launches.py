"""A grammar of kernels launched on the CPU, over the expressions of `kernels.py`.

Each kernel writes only to a new array, so nothing shows which threads had run when one raised.
"""

from fuzz import kernels
from fuzz.notation import paragraphs

SETTINGS, ALIASES, ARGUMENTS = kernels.SETTINGS, kernels.ALIASES, kernels.ARGUMENTS
PRELUDE, SIMPLE, COMPOUND = kernels.PRELUDE, kernels.SIMPLE, kernels.COMPOUND
VARIABLES, IS_FLAT = kernels.VARIABLES, True
ALWAYS = ["int", "bool", "ints", "floats"]
LITERALS = kernels.LITERALS | {"extent": ["70", "64", "33", "1"]}
EXPRESSIONS = kernels.EXPRESSIONS | {"extent": ["(66 + @int % 7)", "len(@ints)"]}

OUTERMOST = paragraphs("""
def ?unseen1(?turn2, out):
    out[?turn2] = $$int
out = np.zeros(80, np.int64)
cuda.launch(?unseen1, $extent, out, device="cpu")
!ints = out.tolist()

def ?unseen1(?turn2, out):
    if $$bool:
        return
    out[?turn2] = $$float
out = np.zeros(72)
cuda.launch(?unseen1, $extent, out, device="cpu")
!floats = out.tolist()

def ?unseen1(place, out):
    ?turn2, ?turn3 = place
    out[place] = $$int if $$bool else ?turn3
out = np.zeros((9, 8), np.int64)
cuda.launch(?unseen1, (9 - $small, 8), out, device="cpu")
!ints = out.ravel().tolist()

def ?unseen1(index, out):
    best = 0.0
    for ?turn2 in range(index % 9, 70, 23):
        if $$bool:
            break
        best = max(best, $$float)
    out[index] = best
out = np.zeros(80)
cuda.launch(?unseen1, $extent, out, device="cpu")
!floats = out.tolist()

def ?unseen1(?turn2, out):
    cuda.atomic_add(out, $$int % 72, $$int % 1009)
    if $$bool:
        cuda.atomic_max(out, 72, $$int)
out = np.zeros(73, np.int64)
cuda.launch(?unseen1, $extent, out, device="cpu")
!ints = out.tolist()

def ?unseen1(?turn2, out):
    spare = cuda.local(4, np.int64)
    spare[:] = 1
    spare[$$int % 5] = $$int
    out[?turn2] = (Vec(int(spare[?turn2 % 4]), 0.5) + Vec($$int, $$float)).a
out = np.zeros(80, np.int64)
cuda.launch(?unseen1, $extent, out, device="cpu")
!ints = out.tolist()
""")
