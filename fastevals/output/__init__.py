"""A stored run, and the ways to show it: terminal, JSON and HTML. It knows no command."""
