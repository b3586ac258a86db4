"""The `roundsman` command, and the local stack behind it."""

import atexit
import gc

# Python's last collections take a quarter of a command's time, to free memory that the process is about to give up.
atexit.register(gc.freeze)
