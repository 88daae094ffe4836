"""The tests of `unboxed.cuda`. Each runs on the CPU, and on a GPU or else the mock of one."""
