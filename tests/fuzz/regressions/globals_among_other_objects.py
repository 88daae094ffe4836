# In a second derivative, the table of globals may share its region with other objects.
import numpy as np
GLOBAL_LEVEL = 0.25
GLOBAL_ITEMS = [0.5, -0.25, 0.75]

def raise_level(by):
    global GLOBAL_LEVEL
    GLOBAL_LEVEL = GLOBAL_LEVEL + by
    return GLOBAL_LEVEL

def main(point, table3):
    float2 = point[0]
    float2, float2 = (float2, raise_level(float2))
    return table3.setdefault(3, float2)

def calls():
    return [(np.array([-0.33076, 0.42022, -0.52782, -0.91598]), (shared5 := {0: -0.829, 1: -0.572, 2: -0.977}))]
SLOPES = {'budget': 0, 'twice': True, 'forward': False}
