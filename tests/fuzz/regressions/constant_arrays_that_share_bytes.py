# Two constant arrays are one, and a loop that writes to it is replayed from checkpoints.
# Options(stress=False, skip=(), llvm=False, verify=True, cache=False)
import numpy as np
GLOBAL_LEVEL = 0.25
GLOBAL_ITEMS = [0.5, -0.25, 0.75]

def main(point, int2, floats5, rows8):
    floats3 = [point[3] for float4 in floats5]
    float6 = floats3[0]
    turn7 = 0
    while turn7 < 19:
        turn7 += 1
        rows8[int2] *= sum((float6 for int9 in range(3)))
    return float6

def calls():
    return [(np.array([0.28335, 0.75795, 0.59871, 0.23308]), 2, (shared16 := [-0.406, 0.321, 0.63, 0.868]), [(shared17 := np.zeros(4)), (shared18 := np.array([-0.32, -0.695, 0.52, -0.379])), shared18])]
SLOPES = {'budget': 0, 'twice': False, 'forward': False}
