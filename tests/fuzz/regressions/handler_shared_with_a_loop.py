# A handler reads a loop's value, and is reached from the loop and from what follows it.
import math
import numpy as np
GLOBAL_LEVEL = 0.25
GLOBAL_ITEMS = [0.5, -0.25, 0.75]

def main(point, float1):
    float2 = float1
    float7 = point[2]
    try:
        for int5 in range(2):
            float2 += math.sin(float7)
        else:
            float7 = (lambda v, k=float7: math.sin(1))(float7)
    finally:
        float1 *= math.cos(float2)
    return float1

def calls():
    return [(np.array([0.02958, -0.27455, -1.08275, -0.09784]), -0.777)]
SLOPES = {'budget': 1073741824, 'twice': False, 'forward': False}
