"""`str`, `bytes` and `bytearray`, and turning values into text.

Other buffers, such as arrays, are refused as arguments to the methods of `bytes`. A `bytearray`
from Python is copied, unless it has views (`viewed.py`).
"""
