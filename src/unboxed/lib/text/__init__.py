"""`str`, `bytes` and `bytearray`, and turning values into text.

Other buffers, such as arrays, are refused as arguments to the methods of `bytes`. A `bytearray`
that has a view in Python cannot be passed in, because compiled code works on a copy.
"""
