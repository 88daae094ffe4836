# A partial sum leaves 64 bits, and nothing reads it.
import itertools

def main(bool10):
    ints2 = [10]
    stream12 = [9223372036854775807, 2]
    stream11 = itertools.accumulate(stream12)
    ints7 = [int8 for int8 in ints2 if any((bool10 for int9 in stream11))]

def calls():
    return [(False,), (True,)]
