"""The entry points, and the classes that they return."""
