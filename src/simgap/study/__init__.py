"""The only place where stages meet: commands, studies, steps and their cache."""
