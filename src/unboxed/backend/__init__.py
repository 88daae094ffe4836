"""IR to LLVM text, LLVM text to object code, and object code into this process."""
