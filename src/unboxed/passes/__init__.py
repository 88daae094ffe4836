"""IR to IR. Each module is one pass over one function, and `pipeline` orders them."""
