"""How a type is stored on a target. Nothing else in the compiler works a layout out."""
