# Text has a reflected `%`, which declines a number.
def main(number, which):
    return number % ("a", b"a", 3)[which]

def calls():
    return [(7, 0), (7, 1), (7, 2)]
