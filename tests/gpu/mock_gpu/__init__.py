"""A GPU for machines that have none: `driver.c`, which runs a kernel's own module on the host.

That module is the LLVM IR that became the PTX, as optimised for NVPTX. It travels in a comment at
the end of the PTX, so all else is the real path: the bindings, uploads, packing and reports.
"""

import base64
import ctypes
import functools
import re
import subprocess
import tempfile
import traceback
import zlib
from pathlib import Path
from types import SimpleNamespace

import llvmlite.binding as llvm

from unboxed.backend.linker import ObjectCode, link

_MARK = "\n// llvm "
_ACCESS = re.compile(
    r"^.* (?:load|store|atomicrmw|cmpxchg) (?:[^,\n]*, )?(?:\w+ )?(ptr %[\w.]+).*, align (\d+).*$",
    re.MULTILINE,
)
_libraries = []


class _Code(ctypes.Structure):
    _fields_ = (
        ("kernel", ctypes.c_void_p),
        ("globals", ctypes.c_void_p),
        ("packet", ctypes.c_size_t),
        ("name", ctypes.c_char * 200),
    )


def attach_modules(patch):
    """From now on, each piece of PTX that is compiled carries its module."""
    from unboxed.backend.codegen import Optimised
    from unboxed.cuda.compiler import ptx

    def optimised(text, target, real=ptx.optimised):
        module = base64.b64encode(zlib.compress(Optimised(text, target).text().encode())).decode()
        return SimpleNamespace(assembly=lambda: f"{real(text, target).assembly()}{_MARK}{module}\n")

    patch.setattr(ptx, "optimised", optimised)


def _for_host(text, machine):
    text = re.sub(
        r"^target .*$|ptx_kernel |byval\(.*?\) |externally_initialized ", "", text, flags=re.M
    )
    text = re.sub(r"@llvm\.nvvm\.([\w.]+)", lambda m: "@mock_" + m[1].replace(".", "_"), text)
    text = _ACCESS.sub(r"  call void @mock_access(\1, i64 \2)\n\g<0>", text.replace("@__nv_", "@"))
    text = re.sub(r'"target-(cpu|features)"="[^"]*"', "", text)
    text += "declare void @mock_access(ptr, i64)\ndeclare void @mock_global(ptr, i64, i32)"
    lines = ["define void @globals() {"]
    for variable in llvm.parse_assembly(text).global_variables:
        space = int(re.sub(r"\D", "", str(variable.type)) or 0)
        start = f"ptr @{variable.name}"
        if space:
            start = f"ptr addrspacecast ({variable.type} @{variable.name} to ptr)"
        size = machine.target_data.get_abi_size(variable.global_value_type)
        lines.append(f"  call void @mock_global({start}, i64 {size}, i32 {space})")
    module = llvm.parse_assembly("\n".join([text, *lines, "  ret void\n}"]))
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    return machine.emit_object(module)


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, ctypes.POINTER(_Code))
def _compile(image, code):
    ptx, _, module = image.decode().partition(_MARK)
    if not module:
        return 0
    try:
        name, size = re.search(r"\.entry (\w+)\(\s*\.param .*\[(\d+)\]\s*\)", ptx).groups()
        llvm.initialize_native_target()
        host = llvm.Target.from_default_triple()
        machine = host.create_target_machine(opt=1, reloc="pic", codemodel="default")
        made = _for_host(zlib.decompress(base64.b64decode(module)).decode(), machine)
        _libraries.append(library := link(ObjectCode(made, (name, "globals"), ())))
    except Exception:
        traceback.print_exc()
        return 0
    code[0] = _Code(library[name], library["globals"], int(size), name.encode())
    return 1


class Mock:
    """The driver's variables, less their prefix."""

    def __init__(self, library):
        vars(self)["_library"] = library

    def _variable(self, name):
        is_wide = name in ("stack", "room", "stream", "compile")
        return (ctypes.c_size_t if is_wide else ctypes.c_int).in_dll(self._library, f"mock_{name}")

    def __getattr__(self, name):
        return self._variable(name).value

    def __setattr__(self, name, value):
        self._variable(name).value = value


@functools.cache
def install():
    """Once this is loaded, the bindings find it under the real driver's name."""
    from cuda.pathfinder import find_nvidia_header_directory

    with tempfile.TemporaryDirectory() as folder:
        path, source = Path(folder, "libcuda.so.1"), Path(__file__).with_name("driver.c")
        flags = ["-shared", "-fPIC", "-Wall", "-Werror", "-Wl,-soname,libcuda.so.1"]
        headers = find_nvidia_header_directory("cudart")
        subprocess.run(["cc", *flags, f"-I{headers}", source, "-o", path], check=True)
        mock = Mock(ctypes.CDLL(path, ctypes.RTLD_GLOBAL))
    mock.compile = ctypes.cast(_compile, ctypes.c_void_p).value
    return mock
