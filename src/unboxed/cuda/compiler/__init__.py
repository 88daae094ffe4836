"""Makes a kernel's code from a solved program, before the program's own passes run.

`kernel` copies and optimises what a thread reaches, and refuses what no GPU could run, whichever
device was asked for. `device` turns that into PTX, and `resuming` into a state machine for the CPU.
`finishing` puts what they make where the library has asked for it.
"""
