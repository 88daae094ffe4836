"""The primitives that the library is written on, and the runtime that every program shares."""
