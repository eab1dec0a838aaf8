"""The side that holds the key and turns what an answer did into a verdict."""
