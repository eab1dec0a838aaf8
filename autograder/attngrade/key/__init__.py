"""The answer key: `chNN_code` and `chNN_questions` for each chapter, plus what chapters share."""
