"""Grading saved notebooks, one or a whole class."""
