"""The functions of C that a GPU has too: libdevice's mathematics, and a few written here."""

from __future__ import annotations

from unboxed.cuda.protocol import PLACE_BITS

IN_LIBDEVICE = frozenset(
    """acos acosh asin asinh atan atan2 atanh cbrt cos cosh erf erfc exp exp2 expm1 fmod hypot log
    log10 log1p log2 nextafter pow remainder sin sinh tan tanh""".split()
)
LIBDEVICE_PREFIX = "__nv_"
PREFIX = "device."


def _forwarding(name: str, result: str, params: str) -> str:
    callee = LIBDEVICE_PREFIX + name
    call = f"call {result} @{callee}({params})"
    body = f"{call}\n  ret void" if result == "void" else f"%r = {call}\n  ret {result} %r"
    types = ", ".join(param.split()[0] for param in params.split(", "))
    return (
        f"define internal {result} @{PREFIX}{name}({params}) alwaysinline {{\n  {body}\n}}\n"
        f"declare {result} @{callee}({types})"
    )


_COPY = "ptr %a, ptr %b, i64 %n"

#: The definition of each. None shares a declaration with the backend.
ROUTINES = {
    "frexp": _forwarding("frexp", "double", "double %x, ptr %e"),
    "sincos": _forwarding("sincos", "void", "double %x, ptr %s, ptr %c"),
    "ldexp": _forwarding("ldexp", "double", "double %x, i32 %e"),
    **{
        name: f"""define internal void @{PREFIX}{name}({_COPY}) alwaysinline {{
  call void @llvm.{name}.p0.p0.i64({_COPY}, i1 false)
  ret void
}}"""
        for name in ("memcpy", "memmove")
    },
    "memset": f"""define internal void @{PREFIX}memset(ptr %a, i64 %byte, i64 %n) alwaysinline {{
  %low = trunc i64 %byte to i8
  call void @llvm.memset.p0.i64(ptr %a, i8 %low, i64 %n, i1 false)
  ret void
}}""",
    # The library wants only an estimate of a 128-bit int, so rounding twice does no harm.
    "wide_to_float": f"""define internal double @{PREFIX}wide_to_float(i128 %x) {{
  %size = call i128 @llvm.abs.i128(i128 %x, i1 false)
  %shifted = lshr i128 %size, 64
  %high = trunc i128 %shifted to i64
  %low = trunc i128 %size to i64
  %a = uitofp i64 %high to double
  %b = uitofp i64 %low to double
  %sum = call double @llvm.fma.f64(double %a, double 0x43F0000000000000, double %b)
  %negated = fneg double %sum
  %negative = icmp slt i128 %x, 0
  %result = select i1 %negative, double %negated, double %sum
  ret double %result
}}""",
    "memchr": f"""define internal ptr @{PREFIX}memchr(ptr %a, i64 %byte, i64 %n) nobuiltin {{
start:
  %wanted = trunc i64 %byte to i8
  br label %test
test:
  %at = phi i64 [0, %start], [%next, %compare]
  %more = icmp ult i64 %at, %n
  br i1 %more, label %compare, label %done
compare:
  %place = getelementptr i8, ptr %a, i64 %at
  %x = load i8, ptr %place
  %next = add i64 %at, 1
  %same = icmp eq i8 %x, %wanted
  br i1 %same, label %done, label %test
done:
  %result = phi ptr [null, %test], [%place, %compare]
  ret ptr %result
}}""",
    "memcmp": f"""define internal i32 @{PREFIX}memcmp({_COPY}) nobuiltin {{
start:
  br label %test
test:
  %at = phi i64 [0, %start], [%next, %compare]
  %more = icmp ult i64 %at, %n
  br i1 %more, label %compare, label %done
compare:
  %pa = getelementptr i8, ptr %a, i64 %at
  %pb = getelementptr i8, ptr %b, i64 %at
  %x = load i8, ptr %pa
  %y = load i8, ptr %pb
  %next = add i64 %at, 1
  %order = call i32 @llvm.ucmp.i32.i8(i8 %x, i8 %y)
  %same = icmp eq i8 %x, %y
  br i1 %same, label %test, label %done
done:
  %result = phi i32 [0, %test], [%order, %compare]
  ret i32 %result
}}""",
}


def unwind(traced_at: int) -> str:
    """Shifts the number of a place into the context's trace, while that has room."""
    return f"""define internal void @unboxed_unwind(ptr %context, ptr %origin) alwaysinline {{
  %slot = getelementptr i8, ptr %context, i64 {traced_at}
  %old = load i64, ptr %slot
  %place = ptrtoint ptr %origin to i64
  %shifted = shl i64 %old, {PLACE_BITS}
  %new = or i64 %shifted, %place
  %room = icmp ult i64 %old, {1 << 3 * PLACE_BITS}
  %named = icmp ne i64 %place, 0
  %fits = and i1 %room, %named
  %trace = select i1 %fits, i64 %new, i64 %old
  store i64 %trace, ptr %slot
  ret void
}}"""
