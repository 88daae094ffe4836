"""Summarises a capture of IPv4 packets, with ctypes unions and bit-fields.

    python examples/packets.py

times it compiled, in CPython, and against its twin `packets.c` if there is a C compiler.
"""

import argparse
import ctypes
import random
import shutil
import subprocess
import tempfile
import time
from ctypes import BigEndianStructure, Structure, Union, c_uint8, c_uint16, c_uint32
from pathlib import Path

import unboxed

ICMP, TCP, UDP = 1, 6, 17


class Ip(BigEndianStructure):
    _fields_ = (
        ("version", c_uint16, 4),
        ("words", c_uint16, 4),
        ("service", c_uint16, 6),
        ("congestion", c_uint16, 2),
        ("length", c_uint16),
        ("identity", c_uint16),
        ("flags", c_uint16, 3),
        ("fragment", c_uint16, 13),
        ("hops", c_uint8),
        ("protocol", c_uint8),
        ("checksum", c_uint16),
        ("source", c_uint32),
        ("destination", c_uint32),
    )


class Tcp(BigEndianStructure):
    _fields_ = (
        ("source", c_uint16),
        ("destination", c_uint16),
        ("sequence", c_uint32),
        ("acknowledged", c_uint32),
        ("words", c_uint16, 4),
        ("other", c_uint16, 7),
        ("ack", c_uint16, 1),
        ("push", c_uint16, 1),
        ("reset", c_uint16, 1),
        ("syn", c_uint16, 1),
        ("fin", c_uint16, 1),
        ("window", c_uint16),
    )


class Udp(BigEndianStructure):
    _fields_ = (("source", c_uint16), ("destination", c_uint16), ("length", c_uint16))


class Icmp(BigEndianStructure):
    _fields_ = (("kind", c_uint8), ("code", c_uint8))


class Transport(Union):
    _fields_ = (("tcp", Tcp), ("udp", Udp), ("icmp", Icmp))


class Headers(Union):
    """The IP header as its fields, and as the halves that its checksum adds up."""

    _fields_ = (("ip", Ip), ("halves", c_uint16 * 10))


class Summary(Structure):
    _fields_ = tuple(
        (name, ctypes.c_int64)
        for name in ("packets", "damaged", "fragments", "payload", "opened", "lookups", "pings")
    )


def is_sound(header):
    total = 0
    for half in header.halves:
        total += half
    total = (total & 0xFFFF) + (total >> 16)
    return total == 0xFFFF and header.ip.version == 4


def summarise(capture):
    packets = damaged = fragments = payload = opened = lookups = pings = 0
    at = 0
    while at < len(capture):
        header = Headers.from_buffer(capture, at)
        ip = header.ip
        if ip.length < ctypes.sizeof(Ip):
            raise ValueError("a packet is shorter than its header")
        packets += 1
        if not is_sound(header):
            damaged += 1
        elif ip.fragment:
            fragments += 1
        else:
            inner = Transport.from_buffer(capture, at + 4 * ip.words)
            if ip.protocol == TCP:
                payload += ip.length - 4 * (ip.words + inner.tcp.words)
                opened += inner.tcp.syn & ~inner.tcp.ack
            elif ip.protocol == UDP:
                payload += inner.udp.length - 8
                lookups += inner.udp.destination == 53
            elif ip.protocol == ICMP:
                pings += inner.icmp.kind == 8
        at += ip.length
    return packets, damaged, fragments, payload, opened, lookups, pings


def make_capture(count):
    rng, packets = random.Random(0), []
    for _ in range(count):
        protocol, body = rng.choice([TCP, TCP, TCP, UDP, ICMP]), 20 + rng.randrange(40)
        header, inner = Headers(), Transport()
        header.ip = Ip(4, 5, length=20 + body, protocol=protocol, source=rng.getrandbits(32))
        header.ip.fragment = 185 * (rng.random() < 0.02)
        if protocol == TCP:
            inner.tcp = Tcp(words=5, syn=rng.random() < 0.1, ack=rng.random() < 0.8)
        elif protocol == UDP:
            inner.udp = Udp(destination=rng.choice([53, 123, 443]), length=body)
        else:
            inner.icmp.kind = rng.choice([0, 8])
        header.halves[5] = 0xFFFF - sum(header.halves) % 0xFFFF - (rng.random() < 0.01)
        packets.append(bytes(header) + bytes(inner).ljust(body, b"\0"))
    data = b"".join(packets)
    return (c_uint8 * len(data)).from_buffer_copy(data)


def twin_in_c(folder):
    compiler = next(filter(None, map(shutil.which, ("clang-22", "clang", "cc"))), None)
    if compiler is None:
        return None
    source, library = Path(__file__).with_suffix(".c"), Path(folder, "packets.so")
    options = ["-O3", "-march=native", "-shared", "-fPIC"]
    subprocess.run([compiler, *options, source, "-o", library], check=True)
    function = ctypes.CDLL(library).summarise

    def run(capture):
        summary = Summary()
        if function(capture, ctypes.c_int64(len(capture)), ctypes.byref(summary)):
            raise ValueError("the capture is malformed")
        return tuple(getattr(summary, name) for name, _ in Summary._fields_)

    return run


def best_time(function, capture, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function(capture)
        times.append(time.perf_counter() - start)
    return min(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--packets", type=int, default=50_000)
    count = max(1, parser.parse_args().packets)
    capture = make_capture(count)
    expected = summarise(capture)
    print(
        *(f"{n} {name}" for n, (name, _) in zip(expected, Summary._fields_, strict=True)), sep=", "
    )
    with tempfile.TemporaryDirectory() as folder:
        rivals = {"CPython": summarise, "unboxed": unboxed.jit(summarise), "C": twin_in_c(folder)}
        for name, function in rivals.items():
            if function is not None:
                assert function(capture) == expected, f"{name} has a different answer"
                seconds = best_time(function, capture, 1 if function is summarise else 200)
                print(f"{name:8} {1e9 * seconds / count:8.1f} ns a packet")


if __name__ == "__main__":
    main()
