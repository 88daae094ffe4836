"""Runs in Python, to find the derivative of a call that the library hands to NumPy.

The routine is run again on arrays of `Number`, which write down their arithmetic. Most of NumPy
does that as it is, with every option, and the rest has a formula here. Compiled code then repeats
the arithmetic, and so can differentiate it in any mode and to any order.
"""
