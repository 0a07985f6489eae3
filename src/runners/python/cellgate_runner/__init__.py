"""The Python runner: evaluates cells in the user's interpreter and speaks frames.

start.py has the order of start-up, and runner.py the request loop. docs/architecture.md says what
each subpackage is for, and which others it may import.
"""
