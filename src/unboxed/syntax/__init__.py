"""What can be read from Python source alone: trees, scopes, liveness and constructors."""
