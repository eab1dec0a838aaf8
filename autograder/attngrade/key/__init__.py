"""The answer key: one module per chapter, named as in `attngrade.exercises`, plus what they share."""
