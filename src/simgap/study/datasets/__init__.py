"""The datasets of a study: rendered by its steps, or the user's own."""
