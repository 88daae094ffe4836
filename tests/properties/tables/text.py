"""`str`, `bytes` and `bytearray`, numbers as text, `re` and `struct`."""

from properties.notation import Table
from properties.pools import (
    BOOLS,
    FLOATS,
    INTS,
    LETTERS,
    PLACES,
    SIZES,
    SMALL,
    TEXTS,
    WORDS,
    between,
    either,
    encoded,
    lists,
    spelled,
    texts,
    values,
)

_SPEC = (
    ["", "", "<", "^", ">", "=", "0=", "*^", "\u4e16>", "<<"], ["", "", "+", "-", " ", "z"],
    ["", "", "#"], ["", "", "0"], ["", "1", "12", "30"], ["", "", "", ",", "_"],
    ["", "", "", ".0", ".3", "."], ["", "", *"sdbxXoeEfFgG%ncq"],
)  # fmt: skip
_DAMAGED = b"a\x80\x90\xa0\xbf\xc0\xc2\xe0\xed\xf0\xf4\xf8\xff"
_STRINGS = {"s": TEXTS, "long": texts(900), "t": WORDS, "u": WORDS, "c": LETTERS}
POOLS = {
    **_STRINGS,
    **dict.fromkeys("ij", PLACES),
    "n": SIZES,
    "k": INTS,
    "x": FLOATS,
    "p": BOOLS,
    "step": either(SMALL, PLACES),
    "byte": values(97, 0, 98, 32, 255, 256, -1, 2**40),
    "code": values(97, 0, 0xFF, 0x100, 0xD800, 0xFFFF, 0x10000, 0x10FFFF, 0x110000, -1, 2**40),
    "places": between(0, 20),
    "size": between(-1, 9),
    "base": values(10, 0, 2, 8, 16, 36, 37, 1, -1),
    "order": values("big", "little", "other"),
    "codec": values("utf-8", "ascii", "latin-1", "utf-16", "UTF8", "none", ""),
    "errors": values("strict", "ignore", "replace", "surrogatepass", "surrogateescape", "none"),
    "spec": values("", make=lambda rng, _: "".join(map(rng.choice, _SPEC))),
    "number": spelled(*"0011259.-+e_ xbj\t\0\x1c\u0664", "0x", "0o", "inf", "nan", "e22", "e-23"),
    "digits": spelled(*"019aFg. -p", "0x", "ff", "p-1074", "p1024", "inf"),
    "braces": spelled("{}", "{0}", "{1:>5}", "{a!r}", "{{", "}", "{", "{0.real}", "\U0001f40d"),
    "percents": spelled("%s", "%d", "%5.1f", "%r", "%%", "%", "%c", "%x", "\u4e16", longest=3),
    "pattern": spelled(*"ab.*?|()[^$\U0001f40d", r"\s", r"\b", "(a)", "(?i)"),
    "raw": values(b"a", b"", make=lambda rng, _: bytes(rng.choices(_DAMAGED, k=rng.randrange(10)))),
    "words": lists(WORDS),
}


def _in_class(cls):
    strings = {name: encoded(pool, cls) for name, pool in _STRINGS.items()}
    return POOLS | strings | {"words": lists(strings["t"])}


# A result that was stored too wide would print the same, but compare unequal.
SHARED = """
    s[:i] + s[i:] == s, (s + t)[len(s) :] == t, (t + s)[: len(t)] == t
    s == t, s < t, s + t >= s + s, s[:9] + t > s, bool(s)
    s[i]
    s[i:j]
    s[i:j:step]
    t * n
    t.join(words)
    t in `s long`
    `s long`.`find rfind count`(t)
    s.`find rfind index rindex count startswith endswith`(t, i, j)
    s.`startswith endswith`((t, u), i)
    s.`removeprefix removesuffix partition rpartition strip lstrip rstrip`(t)
    s.replace(t, u, i), not t or s.replace(t, u) == u.join(s.split(t))
    s.`split rsplit`(`t None`, i)
    s.`split strip lstrip rstrip lower upper title capitalize swapcase isalnum isalpha isdigit
       isspace isascii islower isupper istitle`()
    s.splitlines(p)
    s.`zfill expandtabs`(n)
    s.`ljust rjust center`(n, c)
    repr(s), ascii(s), list(t), list(reversed(t))
    ord(t)
    s.`split strip startswith find`(0.5)  # raises
    s.join([s, None])  # raises
"""
ONLY_STR = """
    s.`casefold isidentifier isdecimal isnumeric isprintable`()
    s.translate(str.maketrans(t, u, c))
    s.translate(str.maketrans({c: t, 98: None}))
    s.translate({97: code})
    s.encode()
    s.encode(codec, errors)
    chr(code)
    `min max sorted`(s)
    sys.intern(s)
    print(s, k, x, None, sep=t, end=u)
    input(t)
"""
BINARY = """
    s.decode(), str(s, "latin-1")
    type(s)(raw).decode()
    type(s)(raw).decode(codec, errors)
    s.hex(), s.hex(":", step)
    s.fromhex(digits)
    s.translate(s.maketrans(t, u), c)
    s.translate(None, t)
    byte in s
    s.`find rfind count index`(byte, i)
    s + raw, raw + s, s == raw, raw < s, bytes(s), bytearray(s)
    type(s)(n)
    type(s)([byte, 1])
"""
MUTABLE = """
    s[i] = byte
    s.resize(n)  # 3.14
    s[i:j] = `t s`
    s[i:j:step] = t
    del s[`i i:j i:j:step`]
    s.`append remove`(byte)
    s.insert(i, byte)
    s.extend(`t s [1,byte]`)
    s.pop(i)
    s.`pop clear reverse copy`()
    s += t; s
    s *= n; s
"""
NUMBERS = """
    str(k), bin(k), oct(k), hex(k), f"{k:05d} {k:,} {k:>8} {k:+#012x} {k:.1f} {p:d} {p}"
    repr(x), f"{x:.{places}f} {x:.0f}", x.hex()
    f"{x:,.2f} {x:08.3e} {x:.1%} {x:10} {x:g} {s:^7.3} {s!r:<9} {s!a}"
    format(`k x p s`, spec)
    int(number, base)
    `int float complex`(number)
    `int float`(number.encode())
    int(str(k)), float(repr(x))
    float.fromhex(digits)
    k.to_bytes(size, order, signed=p)
    int.from_bytes(raw, order, signed=p)
    braces.format(k, x, a=s)
    "{0:{w}} {{{1!r}}} {a}".format(x, s, w=size, a=k)
    "{a:>4}".format_map({"a": s})
    percents % (k, `x s`)
    "%d|%5s|%-5r|%05d|%+.2f|%#x|%%|% e|%-06i|%.1s" % (k, x, s, k, x, k, x, k, s)
    "%d" % x  # overflows
    "%c" % `code t`
    b"%d:%s" % (k, raw)
"""
PATTERNS = """
    re.`search match fullmatch findall split`(pattern, s)
    re.`sub subn`(pattern, t, s, count=size)
    re.sub("a*", lambda found: found[0] + t, s, count=size)
    [found.span() for found in re.finditer(pattern, s, re.I)]
    re.escape(s)
    made = re.compile(pattern, size); made.pattern, made.flags, made.groups
    PATTERN.`search match fullmatch findall`(s, i, j)
    [found[0] for found in PATTERN.finditer(s, i, j)]
    PATTERN.split(s, i)
    PATTERN.`sub subn`(t, s, i)
    PATTERN.search(s).`group start end span`(size)
    PATTERN.search(s).`groups groupdict expand`(t)
    found = PATTERN.search(s); found.lastgroup, found.lastindex, found.string
"""
STRUCTS = """
    struct.pack(`"<b" ">H" "=i" "!I" "q" "<Q" "?" "<d" "n"`, k)
    struct.pack(`">e" "<f" "f" "d"`, x)
    struct.pack("<i", x)  # raises
    struct.pack(`"3s" "c" "4p"`, raw)
    struct.pack("<bxH?3s2fq", size, byte, k, raw, x, size, k)
    struct.unpack(`"<b" ">H" "<e" ">f" "!i" "<Q" "d" "2?" "3p" "bi"`, raw)
    struct.unpack_from("<h", raw, i)
    list(struct.iter_unpack(">H", raw))
    room = bytearray(raw); struct.pack_into("<h", room, i, byte); room
    struct.calcsize("bi" + c)
    HEADER.pack(raw, byte, k), HEADER.size, HEADER.format
    HEADER.unpack(raw)
    HEADER.unpack_from(raw, i)
    list(HEADER.iter_unpack(raw))
    room = bytearray(12); HEADER.pack_into(room, i, raw, 7, k); room
"""

TABLES = [
    Table("str", SHARED + ONLY_STR, POOLS, 300, "default"),
    Table("bytes", SHARED + BINARY, _in_class("bytes"), 300),
    Table("bytearray", SHARED + BINARY + MUTABLE, _in_class("bytearray"), 300),
    Table("formatting", NUMBERS, POOLS, 1000, "default"),
    Table("re", PATTERNS, POOLS),
    Table("struct", STRUCTS, POOLS),
]
