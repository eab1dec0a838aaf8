"""The lessons' experiments. Each is handed the student's own functions, and holds no exercise's answer."""
