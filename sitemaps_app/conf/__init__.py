"""The settings, and what follows from them: origins, robots rules and the task backend."""
