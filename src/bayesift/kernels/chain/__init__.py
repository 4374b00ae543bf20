"""The state and the moves that every search and every sampler is built from."""
