"""Why two sets or two scores differ, and what to do about it."""
