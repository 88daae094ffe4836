# The int that leaves 64 bits is made by a builtin that the program names but never calls.
def main(items):
    return min(items, key=abs)

def calls():
    return [([2, -3, 1],), ([2, -9223372036854775808, 1],)]
