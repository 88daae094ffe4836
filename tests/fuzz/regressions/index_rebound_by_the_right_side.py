# The right side rebinds the index, and a later sum does leave 64 bits.
import functools

@functools.total_ordering
class Tally:

    def __init__(self, count):
        self.count = count

    def __iadd__(self, other):
        self.count += other

    def __lt__(self, other):
        pass
GLOBAL_INT = 2

def main(int2, int3, tallies4):
    tallies1 = [1, 1, 1]
    tallies1[3 - int2] += (int2 := (-2))
    tallies4[1] += int3

def calls():
    return [(1, 1, [Tally(0), Tally(1)]), (1, -3, [Tally(0), Tally(-9223372036854775808), Tally(3)])]
