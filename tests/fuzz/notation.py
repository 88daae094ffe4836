"""How the grammars are written. A new feature needs one more line in one of them.

Each line is Python with holes, and each hole names a kind of value:

    $int     an expression            @int    a variable
    $$int    one that sees binders    !int    a variable that may be assigned
    ?int1    a binder: a new variable, seen by `$$` holes and by blocks
    BLOCK    statements               LOOP    statements that may `break` or `continue`

`CALL`, `CLOSURE` and `GENERATOR` stand for a new function, whose body is generated too.
A digit makes the same hole stand for the same text. Every loop is bounded, and nothing observes
what compiled code may do differently: set order, hashes, identity of values, NaN in a container.
"""


def lines(text):
    return [line.strip() for line in text.strip().splitlines()]


def paragraphs(text):
    return text.strip().split("\n\n")
